"""What is installed for an interpreter, read from the metadata of its packages."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from assay.core.snapshot import digest_of
from assay.workspace.interpreter import Interpreter

_OF_ONE_PLACE = re.compile(r"^\.\.|\.dist-info/|\.pyc,|\.pth,|^_*editable")
"""Lines of a RECORD that differ between two environments with the same packages: scripts, and editable installs."""
_RUNNER = frozenset({"pytest", "_pytest", "py", "pluggy", "hypothesis", "coverage", "typing_extensions"})


@dataclass(frozen=True)
class Packages:
    digest: str = ""
    """The same wherever the same files are installed."""
    libraries: frozenset[str] = frozenset()
    """The names under which they are imported, but for the test runner's own."""
    plugins: frozenset[str] = frozenset()
    """The packages that are plugins of pytest."""
    versions: Mapping[str, str] = field(default_factory=dict[str, str])
    has_coverage: bool = False

    def is_for_tests(self, tool: str) -> bool:
        """Whether a `[tool.NAME]` table may configure the test runner or one of its plugins."""
        name = re.sub(r"[-.]", "_", tool.lower())
        if name == "coverage":
            return self.has_coverage
        return "pytest" in name or not self.plugins.isdisjoint((name, f"pytest_{name}"))


def _text(file: Path) -> str:
    with suppress(OSError):
        return file.read_text(errors="replace")
    return ""


def installed_packages(interpreter: Interpreter) -> Packages:
    parts, libraries, plugins = list[str](), set[str](), set[str]()
    versions: dict[str, str] = {}
    for folder in (Path(entry) for entry in interpreter.path if entry.endswith("-packages")):
        for item in sorted(folder.glob("*")):
            if item.suffix == ".dist-info":
                name, points = item.stem.partition("-")[0].lower(), _text(item / "entry_points.txt")
                lines = [
                    line for line in _text(item / "RECORD").splitlines() if not _OF_ONE_PLACE.search(line)
                ]
                # An editable install has no files of its own, and its version often changes with each commit.
                parts += [item.stem if lines else name, points, *sorted(lines)]
                versions[name] = item.stem.partition("-")[2] if lines else "editable"
                plugins.update([name] if "[pytest11]" in points else [])
            elif (name := item.name.partition(".")[0]).isidentifier() and not name.startswith("_"):
                parts.append(item.name)
                libraries.update([name] if item.suffix != ".pth" else [])
    return Packages(
        digest_of("\0".join(parts)),
        frozenset(libraries - _RUNNER),
        frozenset(plugins),
        versions,
        has_coverage="coverage" in libraries,
    )
