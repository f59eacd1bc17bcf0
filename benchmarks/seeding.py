"""Real projects from their source packages, and one-line bugs seeded in them."""

import random
import subprocess
import sys
import tarfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from assay.core.roles import is_test_file
from assay.core.text import LineIndex, split_lines
from assay.syntax.mutation import slips
from assay.syntax.site import Site
from assay.syntax.symbols import functions

VERSIONS = {"more-itertools": "11.2.1", "toolz": "1.1.0", "networkx": "3.6.1"}


@dataclass(frozen=True)
class Bug:
    path: str
    function: str
    line: int
    text: str
    """The new text of that line."""

    def applied_to(self, source: str) -> str:
        lines = split_lines(source)
        lines[self.line - 1] = self.text
        return "".join(lines)


def fetch(name: str, folder: Path, version: str | None = None) -> Path:
    """The unpacked source package."""
    version = version or VERSIONS[name]
    root = folder / f"{name.replace('-', '_')}-{version}"
    if not root.exists():
        wanted = [f"{name}=={version}", "--no-deps", f"--no-binary={name}", "-q", "-d", str(folder)]
        subprocess.run([sys.executable, "-m", "pip", "download", *wanted], check=True)
        with tarfile.open(f"{root}.tar.gz") as archive:
            archive.extractall(folder, filter="data")
    return root


def plain_python(folder: Path) -> Path:
    """An interpreter with pytest and nothing else, so that no plug-in slows either side."""
    python = folder / "venv" / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", python.parent.parent], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", "pytest"], check=True)
    return python


def _bugs_in(path: str, text: str) -> Iterator[list[Bug]]:
    index = LineIndex(text)
    for function in functions(text):
        assert function.node
        site, found = Site(path, text, function.name, function.node), list[Bug]()
        for edit in (edit for node in site.nodes for edit in slips(site, node)):
            (row, start), (last, end) = index.position(edit.start), index.position(edit.end)
            if row == last:
                line = index.lines[row]
                found.append(Bug(path, function.name, row + 1, line[:start] + edit.new + line[end:]))
        if found:
            yield found


def seeded_bugs(root: Path, package: str, per_function: int, seed: int) -> Iterator[Bug]:
    """Functions in a random order, and a few random slips in each."""
    chance = random.Random(seed)
    paths = sorted(file.relative_to(root).as_posix() for file in (root / package).rglob("*.py"))
    groups = [
        g for path in paths if not is_test_file(path) for g in _bugs_in(path, (root / path).read_text())
    ]
    chance.shuffle(groups)
    for group in groups:
        chance.shuffle(group)
        yield from list({bug.line: bug for bug in group}.values())[:per_function]
