"""From the last keystroke to a failure shown, pause included, in the simulated IDE on real projects. Both are warm.

Each sample types a seeded bug into another function, and undoes it. A bug is *caught* if its file shows a failure by
the time that the tests have ended, and it *never shows* if only `assay check --all` then fails. It also times
the undo, the listing of actions after a keystroke, and what an idle server and its workers take of the processor.
"""

import asyncio
import itertools
import json
import os
import subprocess
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from time import perf_counter

import psutil
from checkouts import checked_out, parser_for, read_rows
from seeding import Bug, fetch, plain_python, seeded_bugs
from verdicts import assay_command

from assay.ide import Buffer, Ide, Profile

IDLE_SECONDS, AUDIT_AFTER_SECONDS = 10, 20


def processor_seconds() -> float:
    return sum(sum(child.cpu_times()[:4]) for child in psutil.Process().children(recursive=True))


async def until_idle() -> None:
    """Loading the tests for the next keystroke, and the audit, do not show in the status."""
    before = -1.0
    while (now := processor_seconds()) - before > 0.05:
        before = now
        await asyncio.sleep(1)


def has_failure(buffer: Buffer) -> bool:
    return any(found["code"] == "test-failed" for found in buffer.diagnostics)


async def settle(ide: Ide) -> None:
    sent = ide.received["assay/status"]
    await asyncio.sleep(1)
    await ide.until(lambda: sent and sent[-1]["state"] != "checking")


@dataclass(frozen=True)
class Sample:
    shown: float | None
    """Seconds from the keystroke to the failure."""
    cleared: float | None
    is_missed: bool


async def type_bug(ide: Ide, buffer: Buffer, bug: Bug, fails_in_full: Callable[[Bug], bool]) -> Sample:
    lines = buffer.text.splitlines(keepends=True)
    start, old = sum(map(len, lines[: bug.line - 1])), lines[bug.line - 1]
    buffer.selection = start, start + len(old)
    buffer.type(bug.text)
    typed = perf_counter()
    waits = [asyncio.ensure_future(work) for work in (ide.until(lambda: has_failure(buffer)), settle(ide))]
    await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
    shown = perf_counter() - typed if has_failure(buffer) else None
    for wait in waits:
        wait.cancel()
    buffer.undo()
    undone = perf_counter()
    await ide.until(lambda: not has_failure(buffer))
    cleared = shown and perf_counter() - undone
    await settle(ide)
    return Sample(shown, cleared, shown is None and await asyncio.to_thread(fails_in_full, bug))


async def listing(ide: Ide, buffer: Buffer, live: bool) -> float:
    ide.configure(live_results=live)
    buffer.move_after("    return ")
    seconds: list[float] = []
    for pause in [0.1, 0.1, 0.3] * 10:
        await asyncio.sleep(pause)
        buffer.type(" ")
        asked = perf_counter()
        await ide.actions(buffer)
        seconds.append(perf_counter() - asked)
    return median(seconds)


async def measure(root: Path, bugs: Iterable[Bug], environment: dict[str, str], samples: int) -> str:
    await asyncio.to_thread(subprocess.run, assay_command("map"), cwd=root, env=environment, check=True)
    settings = {"pyright_diagnostics": False, "on_save": "off"}
    taken: list[Sample] = []

    def fails_in_full(bug: Bug) -> bool:
        file = root / bug.path
        text = file.read_text()
        file.write_text(bug.applied_to(text))
        try:
            command = assay_command("check", "--all", "--json")
            done = subprocess.run(command, cwd=root, env=environment, capture_output=True, check=False)
        finally:
            file.write_text(text)
        return json.loads(done.stdout)["tests"]["failed"] > 0

    async with Ide(
        root,
        settings=settings,
        environment=environment,
        profile=Profile(extensions=("status",)),
        patience=3600,
    ) as ide:
        for bug in itertools.islice(bugs, samples):
            buffer = ide.buffers.get((root / bug.path).as_uri()) or ide.open(bug.path)
            await settle(ide)
            await until_idle()
            taken.append(await type_bug(ide, buffer, bug, fails_in_full))
        await asyncio.sleep(AUDIT_AFTER_SECONDS)
        await until_idle()
        before = processor_seconds()
        await asyncio.sleep(IDLE_SECONDS)
        idle = processor_seconds() - before
        on, off = [await listing(ide, buffer, live) * 1000 for live in (True, False)]
    shown = [sample.shown for sample in taken if sample.shown]
    cleared = median(sample.cleared for sample in taken if sample.cleared)
    counts = f"{len(shown)} | {sum(seconds < 1 for seconds in shown)} | {sum(one.is_missed for one in taken)}"
    times = f"{median(shown) * 1000:.0f} ms | {cleared * 1000:.0f} ms | {on:.1f} and {off:.1f} ms"
    return f"{counts} | {times} | {idle:.2f} s"


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--samples", type=int, default=20)
    options = parser.parse_args()
    print("| Project | Caught | Within 1 s | Never shown | Median | Undo | Listing | Idle |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")

    def report(name: str, root: Path, package: str, path: str, python: Path) -> None:
        if options.only and name not in options.only:
            return
        home = {"ASSAY_HOME": str(options.work / f"{name}.home"), "ASSAY_PYTHON": str(python)}
        environment = {**os.environ, **home, "ASSAY_MODEL": "none"}
        bugs = (bug for bug in seeded_bugs(root, package, 1, 1) if bug.path == f"{package}/{path}")
        print(f"| {name} | {asyncio.run(measure(root, bugs, environment, options.samples))} |", flush=True)

    root = fetch("more-itertools", options.work)
    if not (root / ".git").exists():
        identity = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid"]
        for arguments in (["init", "-q"], ["add", "-A"], [*identity, "commit", "-qm", "Start"]):
            subprocess.run(["git", *arguments], cwd=root, check=True)
    report("more-itertools", root, "more_itertools", "more.py", plain_python(options.work))
    row = next(row for row in read_rows(options.data / "real-bugs-dev.jsonl") if "click" in row["repo"])
    with checked_out(row, options.work, options.clones) as checkout:
        report("click", checkout.root, "src/click", "core.py", checkout.python)


if __name__ == "__main__":
    main()
