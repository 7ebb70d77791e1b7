import pytest

from dataform_catalog.names import RepositoryName
from dataform_catalog.publish.claims import Rank
from dataform_catalog.publish.owners import Claimants

A, Z = RepositoryName("acme", "eu", "a"), RepositoryName("acme", "eu", "z")


@pytest.mark.parametrize(
    ("winner", "loser"),
    [
        pytest.param((Rank.BUILDS, A), (Rank.DISABLED, Z), id="enabled before disabled"),
        pytest.param((Rank.DISABLED, A), (Rank.DECLARES, Z), id="builder before declarer"),
        pytest.param((Rank.BUILDS, A), (Rank.BUILDS, Z._replace(location="local")), id="hosted before local"),
        pytest.param((Rank.BUILDS, Z), (Rank.BUILDS, A), id="the last name"),
        pytest.param(
            (Rank.BUILDS, A), (Rank.BUILDS, A._replace(location="eu-west1")), id="of the whole resource name"
        ),
    ],
)
def test_which_claim_wins(winner, loser):
    assert Claimants(frozenset({winner, loser})).owner == winner[1]
