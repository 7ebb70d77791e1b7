from pathlib import Path

from dataform_catalog.config import parse_config
from dataform_catalog.dataform.repositories import Repositories
from dataform_catalog.names import RepositoryName
from dataform_catalog.patience import Patience

HASTY = Patience(timeout=5, attempts=3, backoff=0.001, max_wait=30)


def repository(id_, project="acme", location="europe-west1"):
    return RepositoryName(project, location, id_)


SHOP = repository("shop")


def hosted_config(dataform, runs=False, **settings):
    settings = {"projects": ["acme"], "endpoint": dataform.url, **settings}
    return parse_config({"dataform": settings, "capabilities": {"runMetadata": runs}}, Path())


def hosted(dataform, patience=HASTY, **settings):
    return Repositories(hosted_config(dataform, **settings), patience)


def entry(name="shop", **environments):
    """An entry of `dataform.local`. An environment is a path, or its settings."""
    settings = {
        key: value if isinstance(value, dict) else {"path": value} for key, value in environments.items()
    }
    return {"name": name, "environments": settings}


def local_config(*entries, limits=None, **settings):
    return parse_config({"dataform": {"local": entries, **settings}, "limits": limits}, Path())


def local(*entries, **settings):
    return Repositories(local_config(*entries, **settings))


def read_path(path, limits=None, **overrides):
    name = repository("shop", location="local")
    return local(entry(str(name), production={"path": path, **overrides}), limits=limits).read(name)


def tables(snapshot):
    return {each.name: [action.target.name for action in each.actions] for each in snapshot.environments}


def codes(result):
    return [warning.code for warning in result.warnings]


def on(text):
    return lambda call: text in call.path
