"""Copies a project out of a Git commit. Only commands that read are run, so the repository stays as it is."""

import os
import posixpath
import re
import shutil
import subprocess
from pathlib import Path, PurePosixPath
from typing import NoReturn

from dataform_catalog.dataform.redaction import excerpt
from dataform_catalog.errors import InputError

_LINK, _SUBMODULE = "120000", "160000"
# A hook is given these for the top folder, and they are wrong from any other.
_SET_FOR_HOOKS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
_PACKAGE_FILES = ("package.json", "package-lock.json")


class GitError(InputError):
    """Git's own complaint."""


class Revision:
    """A commit of the repository that holds `folder`.

    The project lies where `given` says, as in `main:sub`, else in `project`, else in `folder`.
    """

    def __init__(self, given: str, folder: Path, project: str | None = None) -> None:
        self.given = given
        reference, colon, named = given.partition(":")
        if not shutil.which("git"):
            raise InputError(
                f"{given} is no file or folder, and Git, which could read it as a reference, is not on the "
                "PATH. Check the path, or install Git."
            )
        try:
            self.top = Path(_line(folder, "rev-parse", "--show-toplevel"))
        except GitError as error:
            raise InputError(
                f"{given} is no file or folder, and Git cannot read it as a reference in {folder}: {error}. "
                "Check the path, or run the command inside the repository."
            ) from None
        self._commit = _commit(self.top, reference) or _refuse(self.top, given, reference)
        if project is None:
            project = _line(folder, "rev-parse", "--show-prefix")
        self.folder = posixpath.normpath(named if colon else project)
        """The project's, from the top of the repository."""

    def copy(self, name: str, scratch: Path) -> Path:
        """Where the file or folder `name`, within the project's folder, would be if the commit has it."""
        root, path = scratch / self.top.name, posixpath.normpath(posixpath.join(self.folder, name))
        _copy_tree(self.top, self._commit, path, root)
        _reuse_packages(self.top / path, root / path)
        return root / path


def _commit(top: Path, reference: str) -> str | None:
    try:
        found = _line(top, "rev-parse", "--verify", "--end-of-options", f"{reference}^{{commit}}")
    except GitError:
        return None
    return found if found.isalnum() else None  # Not `^main`, which excludes a commit.


def _refuse(top: Path, given: str, reference: str) -> NoReturn:
    remedy = "Check the name, or fetch it."
    if re.search(r"\w\.{2,3}(\w|$)", reference):
        remedy = "In place of a range, give two references. `git merge-base` finds where a branch began."
    elif _commit(top, f"origin/{reference}"):
        remedy = f"Did you mean origin/{given}?"
    elif _line(top, "rev-parse", "--is-shallow-repository") == "true":
        remedy = "This clone is shallow: run `git fetch --unshallow`, or check out with `fetch-depth: 0`."
    raise InputError(
        f"{given} is neither a file or folder, nor a commit of the Git repository {top}. {remedy}"
    )


def _copy_tree(repository: Path, commit: str, path: str, root: Path) -> None:
    """Not `git archive` or a checkout, which leave out or rewrite files as attributes and filters say."""
    links: dict[Path, str] = {}
    wanted, copied = [path], set()
    for folder in wanted:
        listing = _run(repository, "ls-tree", "-r", "-z", commit, "--", folder)
        blobs = []
        for entry in filter(None, os.fsdecode(listing).split("\0")):
            head, _, name = entry.partition("\t")
            mode, _, digest = head.split()
            if name in copied or not _is_inside(name):
                continue
            copied.add(name)
            if mode == _SUBMODULE:
                _copy_submodule(repository, name, digest, root)
            else:
                blobs.append((mode, digest, name))
        contents = _read_blobs(repository, [digest for _, digest, _ in blobs])
        for (mode, _, name), content in zip(blobs, contents, strict=True):
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            if mode != _LINK:
                (root / name).write_bytes(content)
                continue
            links[root / name] = os.fsdecode(content)
            target = posixpath.normpath(posixpath.join(posixpath.dirname(name), links[root / name]))
            wanted += [target] if _is_inside(target) else []
    # Last, so that no file is written through one.
    for link, target in links.items():
        link.symlink_to(target)


def _copy_submodule(repository: Path, name: str, commit: str, root: Path) -> None:
    # One that is not checked out is empty in the working tree too.
    if not (repository / name / ".git").exists():
        return
    if not _commit(repository / name, commit):
        raise InputError(f"The submodule {name} lacks the commit {commit}. Run `git fetch` in it.")
    _copy_tree(repository / name, commit, ".", root / name)


def _is_inside(name: str) -> bool:
    path = PurePosixPath(name)
    return not path.is_absolute() and ".." not in path.parts


def _read_blobs(repository: Path, digests: list[str]) -> list[bytes]:
    output = _run(repository, "cat-file", "--batch", given="".join(f"{one}\n" for one in digests).encode())
    contents, at = [], 0
    for digest in digests:
        start = output.index(b"\n", at) + 1
        size = output[at:start].split()[-1]
        if not size.isdigit():
            raise InputError(f"The Git repository {repository} lacks the file {digest}. Run `git fetch`.")
        contents.append(output[start : start + int(size)])
        at = start + int(size) + 1
    return contents


def _reuse_packages(working: Path, copy: Path) -> None:
    """Saves an install, which needs the registry and perhaps its credentials."""
    theirs, ours = (
        [file.read_bytes() for name in _PACKAGE_FILES if (file := folder / name).is_file()]
        for folder in (working, copy)
    )
    if ours and ours == theirs and (working / "node_modules").is_dir():
        shutil.copytree(working / "node_modules", copy / "node_modules", symlinks=True, dirs_exist_ok=True)


def _line(folder: Path, *arguments: str) -> str:
    return os.fsdecode(_run(folder, *arguments)).removesuffix("\n")


def _run(folder: Path, *arguments: str, given: bytes = b"") -> bytes:
    variables = {name: value for name, value in os.environ.items() if name not in _SET_FOR_HOOKS}
    command = ["git", "--literal-pathspecs", *arguments]
    done = subprocess.run(command, cwd=folder, env=variables, input=given, capture_output=True, check=False)
    if done.returncode:
        raise GitError(excerpt(done.stderr.decode(errors="replace").removeprefix("fatal: ")))
    return done.stdout
