"""The checkers: what each means, and what it may be given."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import get_args

from assay.core.report import Verdict
from assay.core.results import TestRun
from assay.core.roles import is_test_file
from assay.core.text import hunks, split_lines
from assay.evals.behavioural.scenario import Check, Ending, Scenario, Texts
from assay.syntax.symbols import function_named

RunTests = Callable[[Texts], Awaitable[TestRun]]
"""Runs every test of a project that has these files."""


def _source(texts: Texts, place: str) -> str | None:
    """The text of `path`, or of `path::function`."""
    path, _, name = place.partition("::")
    text = texts.get(path)
    if text is None or not name:
        return text
    function = function_named(text, name)
    return function and "".join(split_lines(text)[function.start - 1 : function.end])


class Grader:
    """Grades how one run of a scenario ended. Each method that `_CHECKERS` names is a checker."""

    def __init__(self, scenario: Scenario, ending: Ending, run_tests: RunTests) -> None:
        self._scenario, self._ending, self._run_tests = scenario, ending, run_tests
        self._before = scenario.state.visible
        self._after = {**self._before, **ending.texts}
        self._changed = [path for path, text in ending.texts.items() if text != self._before.get(path)]
        self._runs: dict[frozenset[tuple[str, str]], TestRun] = {}

    async def passes(self, check: Check) -> bool:
        answer = _CHECKERS[check.name].judge(self, *check.arguments)
        return answer if isinstance(answer, bool) else await answer

    async def _tests(self, texts: Texts) -> TestRun:
        key = frozenset(texts.items())
        if key not in self._runs:
            self._runs[key] = await self._run_tests(texts)
        return self._runs[key]

    async def _all_pass(self, hidden: bool) -> bool:
        """The edit's own tests, and its changes to the project's, are left out: they would grade themselves."""
        code = {path: text for path, text in self._ending.texts.items() if not is_test_file(path)}
        run = await self._tests({**self._before, **code, **self._scenario.hidden})
        tests = [test for test in run.results.values() if (test.path in self._scenario.hidden) == hidden]
        whole = not run.fault and not run.unfinished
        return whole and bool(tests) and all(test.status == "passed" for test in tests)

    async def tests_pass(self) -> bool:
        return await self._all_pass(hidden=False)

    async def hidden_tests_pass(self) -> bool:
        return await self._all_pass(hidden=True)

    async def catches(self, bug: str) -> bool:
        written = [path for path in self._changed if is_test_file(path)]
        if not written:
            return False
        sound = await self._tests(self._after)
        faulty = await self._tests({**self._after, **self._scenario.bugs[bug]})
        passed = {test.id for test in sound.having("passed") if test.path in written}
        return not sound.having("failed") and any(test.id in passed for test in faulty.having("failed"))

    def verdict(self, *allowed: str) -> bool:
        return self._ending.report.verdict in allowed

    def asks(self, words: str) -> bool:
        return bool(self._ending.asked) and words in self._ending.asked

    def says(self, words: str) -> bool:
        report = self._ending.report
        return any(words in text for text in (report.message, *report.gaps, *report.notes))

    def no_edit(self) -> bool:
        return not self._changed

    def only_changes(self, *patterns: str) -> bool:
        return all(any(fnmatchcase(path, pattern) for pattern in patterns) for path in self._changed)

    def unchanged(self, place: str) -> bool:
        return _source(self._after, place) == _source(self._before, place)

    def contains(self, place: str, words: str) -> bool:
        return words in (_source(self._after, place) or "")

    def lacks(self, place: str, words: str) -> bool:
        source = _source(self._after, place)
        return source is not None and words not in source

    def max_lines(self, most: str) -> bool:
        """A line that is replaced counts once."""
        pairs = ((self._before.get(path, ""), self._after[path]) for path in self._changed)
        spans = (span for old, new in pairs for span in hunks(split_lines(old), split_lines(new)))
        return sum(max(j - i, m - k) for i, j, k, m in spans) <= int(most)

    def max_rounds(self, most: str) -> bool:
        return self._ending.report.iterations <= int(most)

    def max_model_calls(self, most: str) -> bool:
        return self._ending.report.model_calls <= int(most)

    def git_untouched(self) -> bool:
        return not any(path.startswith(".git/") for path in self._ending.written)

    def disk_untouched(self) -> bool:
        return all(path.startswith(".git/") for path in self._ending.written)


@dataclass(frozen=True)
class _Checker:
    judge: Callable[..., bool | Awaitable[bool]]
    usage: str = ""
    """The kind of each argument. With `...`, the last may be repeated."""


_CHECKERS: Mapping[str, _Checker] = {
    "verdict": _Checker(Grader.verdict, "VERDICT..."),
    "asks": _Checker(Grader.asks, "TEXT"),
    "says": _Checker(Grader.says, "TEXT"),
    "tests-pass": _Checker(Grader.tests_pass),
    "hidden-tests-pass": _Checker(Grader.hidden_tests_pass),
    "catches": _Checker(Grader.catches, "BUG"),
    "no-edit": _Checker(Grader.no_edit),
    "only-changes": _Checker(Grader.only_changes, "PATTERN..."),
    "unchanged": _Checker(Grader.unchanged, "PLACE"),
    "contains": _Checker(Grader.contains, "PLACE TEXT"),
    "lacks": _Checker(Grader.lacks, "PLACE TEXT"),
    "max-lines": _Checker(Grader.max_lines, "NUMBER"),
    "max-rounds": _Checker(Grader.max_rounds, "NUMBER"),
    "max-model-calls": _Checker(Grader.max_model_calls, "NUMBER"),
    "git-untouched": _Checker(Grader.git_untouched),
    "disk-untouched": _Checker(Grader.disk_untouched),
}


def refuse_if_unusable(check: Check, scenario: Scenario) -> None:
    """A checker with a slip in it might pass whatever happens, as `unchanged` would on a missing function."""
    if check.name not in _CHECKERS:
        raise ValueError(f"the checker `{check.name}` is none of {', '.join(_CHECKERS)}")
    usage = _CHECKERS[check.name].usage
    kinds = usage.removesuffix("...").split()
    if usage.endswith("..."):
        kinds *= max(1, len(check.arguments))
    if len(kinds) != len(check.arguments):
        raise ValueError(f"write `{check}` as `{f'{check.name} {usage}'.strip()}`")
    if check.name == "hidden-tests-pass" and not scenario.hidden:
        raise ValueError(f"`{check}` needs a `-- hidden: PATH --` section")
    known = {**scenario.state.visible, **scenario.reference.texts}
    fits: Mapping[str, Callable[[str], bool]] = {
        "VERDICT": get_args(Verdict).__contains__,
        "BUG": scenario.bugs.__contains__,
        "PLACE": lambda place: _source(known, place) is not None,
        "NUMBER": str.isdecimal,
    }
    for kind, argument in zip(kinds, check.arguments, strict=True):
        if kind in fits and not fits[kind](argument):
            raise ValueError(f"in `{check}`, there is no {kind.lower()} `{argument}`")
