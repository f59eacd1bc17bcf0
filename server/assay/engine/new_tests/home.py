"""The file that new tests join, and how it imports the code under test.

Tests ordinarily run with the project's folder and `src` on the path, which the user's plain `pytest` may lack. So each
way of importing is tried without them, and the first that reaches the right file is taken.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from os.path import commonprefix

from assay.core.snapshot import Snapshot
from assay.core.text import words_in
from assay.execution.suite import Suite
from assay.syntax.layout import in_style_of, plain_lines
from assay.syntax.new_tests import TestFile
from assay.syntax.path_setup import path_setup_for, path_setup_in, with_path_setup
from assay.syntax.site import Site
from assay.testing.differential.recording import Style
from assay.testing.tester import Tester
from assay.workspace.import_index import source_of
from assay.workspace.test_placement import dotted_names, imports_module, neighbours_of, place_tests

_NEIGHBOURS = 3
_PROBE = """

for _number, _name in enumerate({names!r}):
    try:
        _file = __import__("importlib").import_module(_name).__file__
    except Exception:
        continue
    if str(_file).replace("\\\\", "/").endswith({ending!r}):
        raise RuntimeError(f"imports by name {{_number}}")
"""


@dataclass(frozen=True)
class Home:
    path: str
    file: TestFile
    """Its text has whatever it needs to extend the path."""
    module: str
    empty_files: Sequence[str]
    """Each `__init__.py` that it needs and lacks."""
    style: Style
    example: str
    """Tests of the project, to show a model."""
    bare_path: bool = False
    """The import is known to work on the path that the user's own command has."""


async def _importable(
    tester: Tester, snapshot: Snapshot, home: Home, source: str, names: Sequence[str]
) -> str | None:
    probe = home.file.text + _PROBE.format(names=list(names), ending=f"/{source}")
    edited = snapshot.with_texts(dict.fromkeys(home.empty_files, "") | {home.path: probe})
    run = await tester.results(edited, Suite(frozenset([home.path]), bare_path=True), frozenset())
    found = re.search(r"imports by name (\d+)", " ".join(test.message for test in run.results.values()))
    return names[int(found[1])] if found else None


def _with_setup(home: Home, setup: list[str]) -> Home:
    text = home.file.text
    text = in_style_of(text, with_path_setup(plain_lines(text), setup)) if setup else text
    return replace(home, file=replace(home.file, text=text), bare_path=True)


def _own_setup(test: str, source: str, module: str) -> list[str]:
    """It adds the folder from which `source` is imported as `module`."""
    above = source.removesuffix("/__init__.py").split("/")[: -len(module.split("."))]
    folders = test.split("/")[:-1]
    shared = len(commonprefix([folders, above]))
    return path_setup_for(len(folders) - shared, "/".join(above[shared:]))


def _first_guess(
    tester: Tester, snapshot: Snapshot, site: Site, covering: Sequence[str]
) -> tuple[Home, list[str]]:
    """Also gives the project's nearest test files."""
    prefix, command = tester.state.project.prefix, tester.state.steps(snapshot).warm
    path, empty_files = place_tests(snapshot, site.path, prefix, covering)
    # The function's own tests are those that run it and name it, and they need not be with its module's.
    owner, _, name = site.name.rpartition(".")
    name = owner if owner and name.startswith("__") else name
    own = [
        file for file in covering if snapshot.is_test(file) and name in words_in(source_of(snapshot, file))
    ]
    if own and path not in own:
        path, empty_files = own[0], []
    neighbours, existing = neighbours_of(snapshot, path, prefix)[:_NEIGHBOURS], snapshot.get(path) or ""
    examples = [existing] if existing.strip() else [source_of(snapshot, other) for other in neighbours]
    style = Style.of("\n".join(examples))
    style = replace(style, unittest=style.unittest or command.runner == "unittest")
    is_django = bool(command.django) or any("django.test" in text for text in examples)
    base = "" if not style.unittest else "TestCase" if is_django else "unittest.TestCase"
    module = dotted_names(snapshot, site.path, prefix)[0]
    home = Home(path, TestFile(existing, site.name, base), module, empty_files, style, "".join(examples[:1]))
    return home, neighbours


async def find_home(tester: Tester, snapshot: Snapshot, site: Site, covering: Sequence[str]) -> Home:
    """`site` is the function, and `covering` the files whose tests run it, the most devoted first."""
    home, neighbours = _first_guess(tester, snapshot, site, covering)
    names, text = dotted_names(snapshot, site.path, tester.state.project.prefix), home.file.text
    if used := next((name for name in names if imports_module(text, name)), None):
        return replace(home, module=used)
    texts = [source_of(snapshot, path) for path in neighbours]
    # Where several names would work, the module must not be imported a second time under another.
    names.sort(key=lambda name: not any(imports_module(other, name.partition(".")[0]) for other in texts))
    borrowed = [] if text.strip() else [*filter(None, (path_setup_in(plain_lines(other)) for other in texts))]
    for tried in (_with_setup(home, setup) for setup in (*borrowed[:1], [])):
        if module := await _importable(tester, snapshot, tried, site.path, names):
            return replace(tried, module=module)
    present = frozenset([home.path] if text.strip() else neighbours)
    run = await tester.results(snapshot, Suite(present, bare_path=True), frozenset()) if present else None
    if (
        run and run.results
    ):  # The present tests need more on the path too, so the user's command must have it.
        return home
    tried = _with_setup(home, _own_setup(home.path, site.path, home.module))
    return tried if await _importable(tester, snapshot, tried, site.path, [home.module]) else home
