"""How quick is a warm verdict on a real project, with the test map built?

A rejection is timed against cold pytest on the one test that rejected the edit. An acceptance is timed against ruff and
pyright on the file, plus the whole suite. Each is the second edit to its function. `portable` is the path without fork
or namespaces, where an edit comes a few seconds after the last, as from a person or a model.
"""

import ast
import asyncio
import itertools
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from time import perf_counter

from checkouts import parser_for
from seeding import Bug, fetch, plain_python, seeded_bugs

from assay.core.report import Report
from assay.core.text import split_lines
from assay.engine.actions.verify import verify
from assay.engine.engine import Engine
from assay.syntax.symbols import function_named
from assay.testing.mapping import build_map

PACKAGES = {"more-itertools": "more_itertools", "toolz": "toolz", "networkx": "networkx"}
PORTABLE = {"sandbox": "copy", "fork": False}
BUGS_A_FUNCTION = 3
SEED = 1
PAUSE_SECONDS, PATIENCE = 4, 20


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


class Judge:
    """One warm engine."""

    def __init__(self, subject: Subject, home: Path, flags: dict[str, object]) -> None:
        self.engine, self._subject = Engine(), subject
        self._flags = {
            "model": "none",
            "strength": "off",
            "python": str(subject.python),
            "home": str(home),
        } | flags
        self.warm: dict[Bug, float] = {}
        """The seconds for each edit to a function that the edit before it had changed too."""
        self._last: tuple[str, str] | None = None

    async def verify(self, edit: Bug) -> Report:
        await asyncio.sleep(0 if self._flags.get("fork", True) else PAUSE_SECONDS)
        file, text = self._subject.root / edit.path, edit.applied_to(self._subject.text(edit.path))
        start = perf_counter()
        report = (await verify(self.engine.open(file, flags=self._flags), {file: text})).report
        if self._last == (edit.path, edit.function):
            self.warm[edit] = perf_counter() - start
        self._last = edit.path, edit.function
        return report

    async def build_map(self) -> None:
        session = self.engine.open(None, folder=self._subject.root, flags=self._flags)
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


async def rejections(
    judge: Judge, subject: Subject, bugs: Sequence[Bug], count: int
) -> list[tuple[float, float]]:
    """The seconds for a function's second bug, and for cold pytest on the test that rejected it."""

    async def rejecting(bug: Bug) -> str | None:
        with suppress(TimeoutError):  # The bug may loop for ever.
            return failing_test(await asyncio.wait_for(judge.verify(bug), PATIENCE))
        return None

    pairs: list[tuple[float, float]] = []
    for _, group in itertools.groupby(bugs, lambda bug: (bug.path, bug.function)):
        first, *others = group
        if others and len(pairs) < count and await rejecting(first):
            test = await rejecting(others[0])
            with subject.seeded(others[:1]):
                # The first run compiles the changed file, which a second need not.
                runs = [subject.pytest(test, timeout=5) for _ in range(2)] if test else []
            pairs += [(judge.warm[others[0]], seconds) for seconds, status in runs[1:] if status == 1]
    return pairs


async def measure(subject: Subject, package: str, home: Path, samples: int) -> None:
    bugs = list(itertools.islice(seeded_bugs(subject.root, package, BUGS_A_FUNCTION, SEED), 300))
    plain, status = subject.pytest()
    if status != 0:
        raise SystemExit(f"The suite of {package} does not pass as it is.")
    file = bugs[0].path
    plain += subject.timed(sys.executable, "-m", "ruff", "check", "--no-fix", file)[0]
    plain += subject.timed(sys.executable, "-m", "pyright", "--pythonpath", subject.python, file)[0]
    for mode, flags in (("fast", {}), ("portable", PORTABLE)):
        judge = Judge(subject, home, flags)
        try:
            await judge.build_map()
            accepted = median(await acceptances(judge, right_edits(subject, bugs), samples))
            pairs = await rejections(judge, subject, bugs, samples)
        finally:
            await judge.engine.aclose()
        warm, cold = (median(side) for side in zip(*pairs, strict=True))
        reject = f"{warm * 1000:.0f} ms | {cold * 1000:.0f} ms | {cold / warm:.1f}×"
        print(
            f"| {mode} | {reject} | {accepted:.2f} s | {plain:.1f} s | {plain / accepted:.1f}× |", flush=True
        )


def main() -> None:
    parser = parser_for(__doc__, clones=False)
    parser.add_argument("--project", choices=PACKAGES, default="more-itertools")
    parser.add_argument("--samples", type=int, default=7)
    options = parser.parse_args()
    print("| Path | Warm rejection | Cold pytest | Faster | Warm acceptance | Plain tools | Faster |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    with subject_for(options.project, options.work) as subject:
        home = options.work / f"{options.project}.home"
        asyncio.run(measure(subject, PACKAGES[options.project], home, options.samples))


if __name__ == "__main__":
    main()
