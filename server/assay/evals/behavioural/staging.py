"""Laying a scenario's project out in a folder, with its git history, index and stash."""

from pathlib import Path

from assay.core.errors import InputError
from assay.evals.behavioural.scenario import State, Texts
from assay.workspace.git import OWN_REPOSITORY, OWN_SETTINGS, Git


def _git(root: Path, *arguments: str) -> None:
    Git(root, OWN_SETTINGS, OWN_REPOSITORY).run(*arguments)


def _write(root: Path, texts: Texts) -> None:
    for path, text in texts.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(text.encode())


def _commit(root: Path, message: str) -> None:
    _git(root, "add", "--all")
    _git(root, "commit", "--allow-empty", "--message", message)


def lay_out(state: State, root: Path) -> None:
    root.mkdir(parents=True, exist_ok=True)
    if any(root.iterdir()):
        raise InputError(f"A scenario needs an empty folder, and {root} is not one.")
    _git(root, "init", "--template=", "--initial-branch=main")
    _write(root, {**state.committed, **state.earlier})
    _commit(root, "Start")
    if state.earlier:
        for path in state.earlier.keys() - state.committed.keys():
            (root / path).unlink()
        _write(root, state.committed)
        _commit(root, "Tidy up")
    if state.stashed:
        _write(root, state.stashed)
        _git(root, "stash", "push", "--include-untracked")
    if state.staged:
        _write(root, state.staged)
        _git(root, "add", "--all")
    _write(root, state.unstaged)


def contents(root: Path) -> set[tuple[str, bytes]]:
    files = (path for path in root.rglob("*") if path.is_file())
    return {(path.relative_to(root).as_posix(), path.read_bytes()) for path in files}
