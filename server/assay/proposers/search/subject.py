"""What one search works on: the places that it may edit, and the tests that tell edits apart."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from assay.checks.testing.disguised_tests import is_named_as_support
from assay.core.results import TestResult
from assay.core.roles import is_test_file
from assay.proposers.base import Case
from assay.proposers.search.patch import Patch
from assay.syntax.prose_examples import claims
from assay.syntax.site import Site
from assay.syntax.symbols import FunctionNode, function_named, parse
from assay.testing.baseline import Survey
from assay.testing.patch_runner import ran_at_import

_MOST_CONSTANTS = 10
_MOST_EXAMPLES = 12
_MOST_CALLED = 3
_MOST_ALSO_FAILING = 5


@dataclass(frozen=True)
class SearchSubject:
    sites: Sequence[Site]
    """Likeliest first."""
    failing: Sequence[TestResult]
    passing: Sequence[TestResult]
    """The passing tests that could notice an edit."""
    also_failing: Sequence[TestResult]
    """They fail and run the code, but are not the aim. A docstring's example is often one."""
    examples: Sequence[tuple[int, str, str]]
    """A site, a call and its documented value."""
    used_at_import: frozenset[Site]
    """Their old values may have spread during import, so failing under a swap is not final for their edits."""
    suite_size: int
    """How many test functions the project has."""

    def to_call(self, patches: Sequence[Patch]) -> list[Site]:
        """The functions that show what these patches do. A constant shows in those that are suspected."""
        functions = [site for site in self.sites if isinstance(site.root, FunctionNode)]
        edited = {site for patch in patches for site in patch.changes}
        return ([site for site in functions if site in edited] or functions)[:_MOST_CALLED]


def _constants(body: Sequence[ast.stmt], prefix: str = "") -> Iterator[tuple[str, ast.stmt]]:
    for node in body:
        match node:
            case ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name), _, ast.expr()):
                if not name.startswith("__"):
                    yield prefix + name, node
            case ast.ClassDef(name):
                yield from _constants(node.body, f"{prefix}{name}.")
            case _:
                pass


def _constant_sites(path: str, text: str, mentioned: str) -> list[Site]:
    """The constants that the suspects or the tests name, and those that these are made from."""
    tree = parse(text)
    found = dict(_constants(tree.body if tree else []))
    words = set(re.findall(r"\w+", mentioned))
    sites: list[Site] = []
    while named := [name for name in found if name.rpartition(".")[2] in words]:
        sites += [Site(path, text, name, found.pop(name)) for name in named]
        words = {word for site in sites for word in re.findall(r"\w+", site.source)}
    return [site for site in sites if site.indent(site.root) is not None][:_MOST_CONSTANTS]


def _sites(case: Case) -> list[Site]:
    """Never a test, or a guessed helper of the tests: making a test agree with the code fixes nothing."""
    targets = [target for target in case.task.targets if not is_test_file(target.path)]
    if case.task.anywhere:
        targets = [target for target in targets if not is_named_as_support(case.snapshot, target.path)]
    sites: list[Site] = []
    for target in targets:
        text = case.snapshot.get(target.path) or ""
        function = function_named(text, target.name or "")
        if function and function.node and not function.node.name.startswith("test_"):
            sites.append(Site(target.path, text, function.name, function.node))
    asserted = (frame.code for test in case.goal.must_pass for frame in test.frames)
    mentioned = "\n".join([*(site.source for site in sites), *asserted])
    for path in dict.fromkeys(target.path for target in targets if target.kind == "file"):
        sites += _constant_sites(path, case.snapshot.get(path) or "", mentioned)
    return sites


def _examples(sites: Sequence[Site], prompt: str) -> list[tuple[int, str, str]]:
    found: list[tuple[int, str, str]] = []
    for index, site in enumerate(sites):
        if isinstance(site.root, FunctionNode) and "." not in site.name:
            prose = f"{ast.get_docstring(site.root) or ''}\n{prompt}"
            found += [(index, call, value) for call, value in dict.fromkeys(claims(prose, [site.name]))]
    return found[:_MOST_EXAMPLES]


def subject_of(case: Case, survey: Survey) -> SearchSubject:
    sites, aim = _sites(case), {test.id for test in case.goal.must_pass}

    def runs_one(test: TestResult) -> bool:
        return any(
            not isinstance(site.root, FunctionNode)
            or any(site.first <= line <= site.last for line in test.executed.get(site.path, ()))
            for site in sites
        )

    others = [
        t for t in survey.run.results.values() if t.id not in aim and t.id not in survey.flaky and runs_one(t)
    ]
    return SearchSubject(
        sites,
        sorted(case.goal.must_pass, key=lambda test: test.seconds > 0.05),
        [test for test in others if test.status == "passed"],
        [test for test in others if test.status == "failed" and not test.id.is_file and test.executed][
            :_MOST_ALSO_FAILING
        ],
        _examples(sites, case.task.prompt),
        frozenset(site for site in sites if ran_at_import(site, survey.run.imported)),
        len({test.function for test in survey.run.collected}),
    )
