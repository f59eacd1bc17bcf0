"""The verifier on real projects: is a seeded bug ever verified, and how fast is a verdict?

Whether a suite catches a bug is settled by plain pytest, never by Assay. A rejected bug counts once plain
pytest fails the test that rejected it. The bugs that were not rejected go through the whole suite together,
and are halved until each one that it catches is found.
"""

import ast
import itertools
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any

from seeding import Bug, fetch, plain_python, seeded_bugs

from assay.core.report import Report
from assay.core.text import split_lines
from assay.engine.engine import Engine
from assay.syntax.symbols import function_named
from assay.testing.testmap_builder import build_map

PACKAGES = {"more-itertools": "more_itertools", "toolz": "toolz", "networkx": "networkx"}
LIMITS = {"test_timeout": 5, "test_budget": 20, "model": "none"}
PORTABLE = {"sandbox": "copy", "fork": False}
BUGS_A_FUNCTION = 3
SEED = 1
SAMPLES = {"map": 9, "no map": 3, "portable": 3}


@dataclass
class Subject:
    """A project, and a copy of it in which plain tools are run."""

    root: Path
    copy: Path
    python: Path

    def text(self, path: str) -> str:
        return (self.root / path).read_text()

    @contextmanager
    def seeded(self, bugs: Sequence[Bug]) -> Generator[None]:
        def write(path: str, text: str) -> None:
            file = self.copy / path
            file.write_text(text)
            for compiled in file.parent.glob(f"__pycache__/{file.stem}.*"):
                compiled.unlink()

        for bug in bugs:
            write(bug.path, bug.applied_to((self.copy / bug.path).read_text()))
        yield
        for bug in bugs:
            write(bug.path, self.text(bug.path))

    def timed(self, *command: object, timeout: float = 1800) -> tuple[float, int | None]:
        """The status is None if it ran out of time."""
        start, status = perf_counter(), None
        with suppress(subprocess.TimeoutExpired):
            null = subprocess.DEVNULL
            # A seeded bug may eat memory without end.
            capped = ["sh", "-c", 'ulimit -d 4000000; exec "$@"', "sh", *map(str, command)]
            status = subprocess.run(
                capped, cwd=self.copy, stdout=null, stderr=null, timeout=timeout, check=False
            ).returncode
        return perf_counter() - start, status

    def pytest(self, *arguments: str, timeout: float = 1800) -> tuple[float, int | None]:
        return self.timed(self.python, "-m", "pytest", "-q", *arguments, timeout=timeout)

    def caught_among(self, bugs: Sequence[Bug], timeout: float) -> list[Bug]:
        with self.seeded(bugs):
            passes = not bugs or self.pytest("-x", timeout=timeout)[1] == 0
        if passes or len(bugs) == 1:
            return [] if passes else list(bugs)
        half = len(bugs) // 2
        return self.caught_among(bugs[:half], timeout) + self.caught_among(bugs[half:], timeout)


class Judge:
    """One warm engine."""

    def __init__(self, subject: Subject, home: Path, flags: dict[str, object]) -> None:
        self.engine, self._subject = Engine(), subject
        self._flags = LIMITS | {"python": str(subject.python), "home": str(home)} | flags
        self.warm: dict[Bug, float] = {}
        """The seconds for each edit to a function that the edit before it had changed too."""
        self._last: tuple[str, str] | None = None

    async def verify(self, edit: Bug) -> Report:
        file, text = self._subject.root / edit.path, edit.applied_to(self._subject.text(edit.path))
        start = perf_counter()
        report = (await self.engine.open(file, flags=self._flags).verify({file: text})).report
        if self._last == (edit.path, edit.function):
            self.warm[edit] = perf_counter() - start
        self._last = edit.path, edit.function
        return report

    async def build_map(self) -> None:
        session = self.engine.open(None, folder=self._subject.root, flags=self._flags | {"test_timeout": 30})
        await build_map((await session.checks()).tester, session.snapshot, None, lambda *_: None)


def right_edits(subject: Subject, bugs: Sequence[Bug]) -> Iterator[tuple[Bug, Bug]]:
    """Two ways to write a function's last `return` that mean the same."""
    for path, name in dict.fromkeys((bug.path, bug.function) for bug in bugs):
        function = function_named(subject.text(path), name)
        last = function.node.body[-1] if function and function.node else None
        if isinstance(last, ast.Return) and last.value and last.lineno == last.end_lineno:
            line = split_lines(subject.text(path))[last.lineno - 1]
            if len(line) < 66 and line.lstrip().startswith("return") and "#" not in line:
                value = line.strip().removeprefix("return ")
                first, second = (line.replace(value, f"(({value}), {n})[0]") for n in (0, 1))
                yield Bug(path, name, last.lineno, first), Bug(path, name, last.lineno, second)


async def acceptances(judge: Judge, edits: Iterator[tuple[Bug, Bug]], count: int) -> list[float]:
    seconds: list[float] = []
    for first, second in edits:
        if len(seconds) == count:
            break
        if (await judge.verify(first)).verdict == "verified" and (
            await judge.verify(second)
        ).verdict == "verified":
            seconds.append(judge.warm[second])
    return seconds


def failing_test(report: Report) -> str | None:
    """Doctests are left out, since plain pytest does not run them."""
    tests = [test for test in report.failing_tests if "/test" in f"/{test}"]
    return tests[-1] if tests and report.verdict == "failed" else None


@contextmanager
def subject_for(name: str, folder: Path) -> Generator[Subject]:
    root = fetch(name, folder)
    with tempfile.TemporaryDirectory() as scratch:
        yield Subject(root, Path(shutil.copytree(root, Path(scratch) / "copy")), plain_python(folder))


async def soundness(name: str, folder: Path, wanted: int) -> dict[str, Any]:
    """Submit seeded bugs until the suite is known to catch `wanted` of them, then the same with the map."""
    bugs: list[Bug] = []
    caught: dict[Bug, None] = {}
    verdicts: dict[str, dict[Bug, str]] = {"no map": {}, "map": {}}

    async def submit(mode: str, bug: Bug) -> None:
        report = await judge.verify(bug)
        verdicts[mode][bug] = report.verdict
        if bug not in caught and (test := failing_test(report)):
            with subject.seeded([bug]):
                if subject.pytest(test, timeout=10)[1] in (None, 1, 2):
                    caught[bug] = None
        print(mode, bug.path, bug.line, report.verdict, report.seconds, file=sys.stderr, flush=True)

    shutil.rmtree(folder / f"{name}.home", ignore_errors=True)
    with subject_for(name, folder) as subject:
        judge = Judge(subject, folder / f"{name}.home", {})
        source = seeded_bugs(subject.root, PACKAGES[name], BUGS_A_FUNCTION, SEED)
        try:
            while len(caught) < wanted:
                bugs.append(next(source))
                await submit("no map", bugs[-1])
            await judge.build_map()
            for bug in bugs:
                await submit("map", bug)
        finally:
            await judge.engine.aclose()
        verified = [bug for bug in bugs if any(found[bug] == "verified" for found in verdicts.values())]
        caught |= dict.fromkeys(subject.caught_among([bug for bug in verified if bug not in caught], 900))
    return {
        "seeded": len(bugs),
        "caught": [vars(bug) for bug in caught],
        "verdicts": {mode: Counter(found[bug] for bug in caught) for mode, found in verdicts.items()},
        "missed": [vars(bug) for bug in verified if bug in caught],
    }


async def rejections(
    judge: Judge, subject: Subject, bugs: Sequence[Bug], count: int
) -> list[tuple[float, float]]:
    """The seconds for a function's second bug, and for cold pytest on the test that rejected it."""
    pairs: list[tuple[float, float]] = []
    for _, group in itertools.groupby(bugs, lambda bug: (bug.path, bug.function)):
        first, *others = group
        if others and len(pairs) < count and failing_test(await judge.verify(first)):
            test = failing_test(await judge.verify(others[0]))
            with subject.seeded(others[:1]):
                # The first run compiles the changed file, which a second need not.
                runs = [subject.pytest(test, timeout=5) for _ in range(2)] if test else []
            pairs += [(judge.warm[others[0]], seconds) for seconds, status in runs[1:] if status == 1]
    return pairs


async def speed(name: str, folder: Path, caught: list[dict[str, Any]]) -> dict[str, Any]:
    """`caught` and the map come from `soundness`."""
    bugs = [Bug(**bug) for bug in caught]
    found: dict[str, Any] = {}
    with subject_for(name, folder) as subject, tempfile.TemporaryDirectory() as empty:
        mapped = folder / f"{name}.home"
        for mode, home, flags in (
            ("map", mapped, {}),
            ("no map", Path(empty), {}),
            ("portable", mapped, PORTABLE),
        ):
            judge = Judge(subject, home, flags)
            try:
                rejected = await rejections(judge, subject, bugs, SAMPLES[mode])
                accepted = await acceptances(judge, right_edits(subject, bugs), SAMPLES[mode])
            finally:
                await judge.engine.aclose()
            found[mode] = {"rejected": rejected, "accepted": accepted}
        file = Counter(bug.path for bug in bugs).most_common(1)[0][0]
        suite, status = subject.pytest()
        if status != 0:
            raise SystemExit(f"The suite of {name} does not pass as it is.")
        lint = subject.timed(sys.executable, "-m", "ruff", "check", "--no-fix", file)[0]
        types = subject.timed(sys.executable, "-m", "pyright", "--pythonpath", subject.python, file)[0]
    return {"modes": found, "plain": {"ruff": lint, "pyright": types, "suite": suite}}


def soundness_table(results: dict[str, dict[str, Any]]) -> str:
    rows = ["| Project | Seeded | Caught by its suite | Selection | `failed` | `unproven` | `verified` |"]
    rows.append("|---|--:|--:|---|--:|--:|--:|")
    for name, found in results.items():
        for mode, verdicts in found["verdicts"].items():
            counts = " | ".join(str(verdicts.get(v, 0)) for v in ("failed", "unproven", "verified"))
            rows.append(f"| {name} | {found['seeded']} | {len(found['caught'])} | {mode} | {counts} |")
    return "\n".join(rows)


def speed_table(results: dict[str, dict[str, Any]]) -> str:
    rows = [
        "| Project | Path | Warm rejection | Cold pytest | Faster | Warm acceptance | Plain tools | Faster |"
    ]
    rows.append("|---|---|--:|--:|--:|--:|--:|--:|")
    for name, found in results.items():
        plain = sum(found["plain"].values())
        for mode, times in found["modes"].items():
            reject = accept = "none | | "
            if pairs := times["rejected"]:
                warm, cold = (median(side) for side in zip(*pairs, strict=True))
                reject = f"{warm * 1000:.0f} ms (n={len(pairs)}) | {cold * 1000:.0f} ms | {cold / warm:.1f}×"
            if accepted := times["accepted"]:
                warm = median(accepted)
                accept = f"{warm:.2f} s (n={len(accepted)}) | {plain:.1f} s | {plain / warm:.1f}×"
            rows.append(f"| {name} | {mode} | {reject} | {accept} |")
    return "\n".join(rows)
