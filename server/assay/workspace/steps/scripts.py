"""Scripts such as `scripts/test` and `runtests.py`, which people start by hand and no task needs to call."""

import posixpath
import re
from collections.abc import Iterator

from assay.workspace.steps.files import ProjectFiles
from assay.workspace.steps.names import is_usual, naming_of
from assay.workspace.steps.task import SHELLS, Command, ProjectTask

SHEBANG = re.compile(rf"#! ?\S*/(?:env )?({'|'.join(SHELLS)})\b(.*)")
_NEAR_THE_TOP = re.compile(r"(?:[^/]+/)?([\w-]+)(\.sh|\.bash|\.py)?")


def _is_program(path: str, text: str, files: ProjectFiles) -> bool:
    """As against a file of tests, or a module such as `shop/lint.py`."""
    folder, name = posixpath.split(path)
    if name.startswith("run"):
        return True
    is_module = files.has(posixpath.join(folder, "__init__.py"))
    return not is_module and "__main__" in text and not re.search(r"(?m)^\s*(async )?def test_", text)


def find_scripts(files: ProjectFiles) -> Iterator[tuple[str, ProjectTask]]:
    """Each that is named for tests or lint, by its path. Those of tests come first, as they may call the others."""
    named = filter(None, map(_NEAR_THE_TOP.fullmatch, files.paths))
    for found in sorted(named, key=lambda found: ("test" not in found[1], found[0])):
        path, name, suffix = found[0], found[1], found[2]
        if suffix == ".py":
            if is_usual(name) and _is_program(path, files.read(path), files):
                yield path, ProjectTask(name, (Command(("python", path)),))
        elif naming_of(name) in ("clear", "mixed"):
            if shebang := SHEBANG.match(files.read(path)):
                yield path, ProjectTask(name, (Command((shebang[1], *shebang[2].split(), path)),))
            elif suffix:
                yield path, ProjectTask(name, (Command(("bash", path)),))
