"""Which files git ignores. Secrets rest on the answer, so it is found even where git will not give it."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from assay.workspace.git import GitError, git_at


def ignored_paths(root: Path) -> frozenset[str]:
    """The topmost ignored files and folders of one repository, without those of its submodules."""
    try:
        if git := git_at(root):
            listing = git.entries("ls-files", "-oi", "--exclude-standard", "--directory")
            return frozenset(path.rstrip("/") for path in listing)
    except GitError:
        pass  # It is missing, or the checkout is another user's, or the index is damaged.
    else:
        if not (root / ".gitignore").exists():
            return frozenset()
    return frozenset(_matching(root, "", [("", _read_rules(*_shared_rules(root)))]))


def _shared_rules(root: Path) -> Iterator[Path]:
    user = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git")
    yield user / "ignore"
    for line in _read_rules(Path.home() / ".gitconfig", user / "config", root / ".git/config"):
        if named := re.match(r'(?i)\s*excludesfile\s*=\s*"?([^"]+)', line):
            yield root / os.path.expanduser(named[1].strip())
    yield root / ".git/info/exclude"


def _read_rules(*files: Path) -> list[str]:
    rules: list[str] = []
    for file in files:
        try:
            rules += file.read_text(encoding="utf-8-sig", errors="replace").splitlines()
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
            continue
        except OSError:
            rules.append("*")  # They could name anything.
    return rules


def _matching(root: Path, folder: str, outer: list[tuple[str, list[str]]]) -> Iterator[str]:
    """A tracked file that matches a rule counts too, since only the index could say that it is tracked."""
    from pathspec import GitIgnoreSpec

    rules = [*outer, (folder, _read_rules(root / folder / ".gitignore"))]
    try:
        specs = [(base, GitIgnoreSpec.from_lines(lines)) for base, lines in reversed(rules) if lines]
        entries = list(os.scandir(root / folder))
    except (OSError, ValueError):
        yield from [folder.rstrip("/")] if folder else os.listdir(root)
        return
    for entry in entries:
        path = f"{folder}{entry.name}/" if entry.is_dir(follow_symlinks=False) else folder + entry.name
        answers = (spec.check_file(path[len(base) :]).include for base, spec in specs)
        if next((answer for answer in answers if answer is not None), False):
            yield path.rstrip("/")
        elif path.endswith("/") and entry.name != ".git" and not os.path.exists(f"{entry.path}/pyvenv.cfg"):
            yield from _matching(root, path, rules)
