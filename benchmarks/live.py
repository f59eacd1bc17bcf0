"""From the last keystroke to a failure shown, pause included, in the simulated IDE on real projects. Both are warm.

Each sample types a seeded bug into a random function, and undoes it. A bug is *shown* if its file shows a failure
before the tests end or 8 seconds pass. It is *missed* if it is not, and the project's own command fails for it.
The script also times the undo, and what an idle server and its workers take of the processor.
"""

import asyncio
import itertools
import os
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from time import perf_counter

import psutil
from checkouts import origin, parser_for
from histories import git
from seeding import Bug, seeded_bugs
from verdicts import assay_command

from assay.ide import Buffer, Ide, Profile

IDLE_SECONDS, AUDIT_AFTER_SECONDS = 10, 16
PAUSE_SECONDS, PATIENCE_SECONDS = 0.3, 8


@dataclass(frozen=True)
class Subject:
    repo: str
    commit: str
    python: str
    package: str
    requirements: str
    command: str
    """Python's arguments for the project's own tests, up to the first failure."""

    @property
    def name(self) -> str:
        return self.repo.partition("/")[2]


SUBJECTS = [
    Subject("pallets/click", "7df2f823", "3.11", "src/click", "-e . pytest", "-m pytest -x"),
    Subject(
        "networkx/networkx", "7c635c9e", "3.13", "networkx", "-e . pytest numpy scipy pandas", "-m pytest -x"
    ),
    Subject(
        "healthchecks/healthchecks",
        "29b5ec25",
        "3.13",
        "hc",
        "-r requirements.txt apprise braintree minio time-machine",
        "manage.py test --failfast",
    ),
]


@dataclass(frozen=True)
class Sample:
    bug: Bug
    shown: float | None
    """Seconds from the keystroke to the failure."""
    cleared: float | None


def prepare(subject: Subject, work: Path, clones: Path | None) -> dict[str, str]:
    """A clone with an environment and a test map. Returns the variables for Assay."""
    root, uv = work / f"{subject.name}-live", [sys.executable, "-m", "uv", "--quiet"]
    if not root.exists():
        git(work, "clone", "--quiet", str(origin(subject.repo, work, clones)), root.name)
        git(root, "checkout", "--quiet", subject.commit)
        subprocess.run([*uv, "venv", "--python", subject.python, ".venv"], cwd=root, check=True)
        install = ["pip", "install", "--compile-bytecode", "--python", ".venv", *subject.requirements.split()]
        subprocess.run([*uv, *install], cwd=root, check=True)
    environment = {**os.environ, "ASSAY_HOME": f"{root}.home", "ASSAY_MODEL": "none"}
    subprocess.run(assay_command("map"), cwd=root, env=environment, check=True, stdout=sys.stderr)
    return environment


def processor_seconds() -> float:
    return sum(sum(child.cpu_times()[:4]) for child in psutil.Process().children(recursive=True))


def has_failure(buffer: Buffer) -> bool:
    return any(found["code"] == "test-failed" for found in buffer.diagnostics)


async def settle(ide: Ide) -> None:
    sent = ide.received["assay/status"]
    await asyncio.sleep(PAUSE_SECONDS)
    await ide.until(lambda: sent and sent[-1]["state"] != "checking")


async def until_idle(ide: Ide) -> None:
    """Loading the tests for the next keystroke, and the audit, do not show in the status."""
    await settle(ide)
    before = -1.0
    while (now := processor_seconds()) - before > 0.02:
        before = now
        await asyncio.sleep(PAUSE_SECONDS)


async def type_bug(ide: Ide, buffer: Buffer, bug: Bug) -> Sample:
    lines = buffer.text.splitlines(keepends=True)
    start, old = sum(map(len, lines[: bug.line - 1])), lines[bug.line - 1]
    buffer.selection = start, start + len(old)
    buffer.type(bug.text)
    typed = perf_counter()
    waits = [asyncio.ensure_future(work) for work in (ide.until(lambda: has_failure(buffer)), settle(ide))]
    await asyncio.wait(waits, timeout=PATIENCE_SECONDS, return_when=asyncio.FIRST_COMPLETED)
    shown = perf_counter() - typed if has_failure(buffer) else None
    for wait in waits:
        wait.cancel()
    buffer.undo()
    undone = perf_counter()
    await ide.until(lambda: not has_failure(buffer))
    return Sample(bug, shown, shown and perf_counter() - undone)


async def type_each(ide: Ide, bugs: Sequence[Bug]) -> list[Sample]:
    """Only the bug's file is open, so that any failure in it is the bug's."""
    samples: list[Sample] = []
    for bug in bugs:
        others = list(ide.buffers.values())
        buffer = ide.open(bug.path)
        for other in others:
            if other.uri != buffer.uri:
                ide.close(other)
        await until_idle(ide)
        if not has_failure(buffer):
            samples.append(sample := await type_bug(ide, buffer, bug))
            seconds = (
                f"{sample.shown:.2f} s, cleared in {sample.cleared:.3f} s" if sample.shown else "nothing"
            )
            print(f"{bug.path}:{bug.line} {bug.function}: {seconds}", file=sys.stderr, flush=True)
    return samples


async def idle_seconds(ide: Ide) -> float:
    await asyncio.sleep(AUDIT_AFTER_SECONDS)
    await until_idle(ide)
    used = -1.0
    while used < 0:  # A process has ended meanwhile, and taken its time out of the sum.
        before = processor_seconds()
        await asyncio.sleep(IDLE_SECONDS)
        used = processor_seconds() - before
    return used


def editor(root: Path, environment: dict[str, str]) -> Ide:
    settings = {"pyright_diagnostics": False, "on_save": "off"}
    profile = Profile(extensions=("status",))
    return Ide(root, settings=settings, environment=environment, profile=profile, patience=3600)


def caught_by_the_project(subject: Subject, root: Path, bugs: Sequence[Bug]) -> list[Bug]:
    """They are tried together, and in halves if that fails, since a run of the suite may take minutes."""
    if not bugs:
        return []
    try:
        for bug in bugs:
            (root / bug.path).write_text(bug.applied_to((root / bug.path).read_text()))
        command = [root / ".venv/bin/python", "-B", *subject.command.split()]
        done = subprocess.run(command, cwd=root, capture_output=True, check=False)
    finally:
        git(root, "checkout", "--", *(bug.path for bug in bugs))
    if not done.returncode or len(bugs) == 1:
        return list(bugs) if done.returncode else []
    halves = bugs[: len(bugs) // 2], bugs[len(bugs) // 2 :]
    return [bug for half in halves for bug in caught_by_the_project(subject, root, half)]


def bugs_of(subject: Subject, root: Path, count: int, seed: int) -> list[Bug]:
    bugs = (bug for bug in seeded_bugs(root, subject.package, 1, seed) if "/migrations/" not in bug.path)
    return list(itertools.islice(bugs, count))


def figures(samples: Sequence[Sample], missed: int) -> str:
    shown = [sample.shown for sample in samples if sample.shown]
    cleared = [sample.cleared * 1000 for sample in samples if sample.cleared]
    counts = f"{len(samples)} | {len(shown)} | {sum(seconds < 1 for seconds in shown)} | {missed}"
    return f"{counts} | {median(shown) * 1000:.0f} ms | {median(cleared):.0f} ms | {max(cleared):.0f} ms"


async def measure(subject: Subject, root: Path, environment: dict[str, str], bugs: Sequence[Bug]) -> str:
    async with editor(root, environment) as ide:
        samples, idle = await type_each(ide, bugs), await idle_seconds(ide)
    missed = caught_by_the_project(subject, root, [sample.bug for sample in samples if not sample.shown])
    return f"{figures(samples, len(missed))} | {idle:.2f} s"


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--samples", type=int, default=30)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    print("| Project | Typed | Shown | Within 1 s | Missed | Median | Undo | Slowest undo | Idle |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|--:|")
    for subject in (one for one in SUBJECTS if not options.only or one.name in options.only):
        root, environment = (
            options.work / f"{subject.name}-live",
            prepare(subject, options.work, options.clones),
        )
        bugs = bugs_of(subject, root, options.samples, options.seed)
        print(f"| {subject.name} | {asyncio.run(measure(subject, root, environment, bugs))} |", flush=True)


if __name__ == "__main__":
    main()
