"""What the user is told when another repository claims the same table."""

from collections.abc import Iterator

from dataform_catalog.diagnostics import Code, Diagnostic
from dataform_catalog.names import NO_PROJECT, RepositoryName
from dataform_catalog.publish.outcome import Collision
from dataform_catalog.publish.owners import Owners
from dataform_catalog.publish.subjects import Subject


def find_collisions(subjects: list[Subject]) -> list[Collision]:
    return [
        Collision(_dotted(subject), tuple(sorted(map(str, builders))), str(subject.claimants.owner))
        for subject in subjects
        if len(builders := subject.claimants.builders) > 1
    ]


def claim_warnings(
    subjects: list[Subject], repository: RepositoryName, owners: Owners
) -> Iterator[Diagnostic]:
    for subject in subjects:
        claimants, owner = subject.claimants, subject.claimants.owner
        if owner and owner != repository and subject.instances and not owners.is_configured(owner):
            yield Diagnostic(
                Code.OWNER_NOT_CONFIGURED,
                f"{owner} owns it, so this repository's descriptions and properties are not written, "
                "but the configuration neither selects nor retires that repository.",
                f'If it was moved, renamed or deleted, add under `dataform`: retired: ["{owner}"]',
                subject=_dotted(subject),
            )
        if repository in claimants.builders and len(claimants.builders) > 1:
            others = ", ".join(sorted(str(name) for name in claimants.builders if name != repository))
            winner = "This repository" if owner == repository else owner
            yield Diagnostic(
                Code.TARGET_COLLISION,
                f"It is also built by {others}. {winner} wins, as {claimants.why_owner_wins}, "
                "and only the winner's descriptions and properties are written.",
                "Build it in one repository, and declare it in the others.",
                subject=_dotted(subject),
            )


def _dotted(subject: Subject) -> str:
    return str(subject.key if subject.name.project == NO_PROJECT else subject.name)
