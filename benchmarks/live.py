"""From the last keystroke to a failure shown, pause included, in the simulated IDE on real projects. Both are warm.

Each sample types the second of two seeded bugs into a function, of those that a test is shown to fail for within a
few seconds. It also times the listing of actions after a keystroke, with live results on and off, and what an idle
server and its workers take of the processor.
"""

import asyncio
import itertools
import os
import subprocess
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from statistics import median
from time import perf_counter

import psutil
from checkouts import checked_out, parser_for, read_rows
from seeding import Bug, fetch, plain_python, seeded_bugs
from verdicts import assay_command

from assay.ide import Buffer, Ide, Profile

PATIENCE, IDLE_SECONDS = 4, 10


def processor_seconds() -> float:
    return sum(sum(child.cpu_times()[:4]) for child in psutil.Process().children(recursive=True))


def has_failure(buffer: Buffer) -> bool:
    return any(found["code"] == "test-failed" for found in buffer.diagnostics)


async def settle(ide: Ide) -> None:
    await asyncio.sleep(0.5)
    await ide.until(lambda: ide.received["assay/status"][-1]["state"] != "checking")


async def type_bug(ide: Ide, buffer: Buffer, bug: Bug) -> float | None:
    lines, seconds = buffer.text.splitlines(keepends=True), None
    start, old = sum(map(len, lines[: bug.line - 1])), lines[bug.line - 1]
    buffer.selection = start, start + len(old)
    buffer.type(bug.text)
    typed = perf_counter()
    with suppress(TimeoutError):
        await asyncio.wait_for(ide.until(lambda: has_failure(buffer)), PATIENCE)
        seconds = perf_counter() - typed
    buffer.undo()
    await settle(ide)
    return seconds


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
    shown: list[float] = []
    async with Ide(
        root, settings=settings, environment=environment, profile=Profile(extensions=("status",))
    ) as ide:
        for (path, _), group in itertools.groupby(bugs, lambda bug: (bug.path, bug.function)):
            if len(shown) == samples:
                break
            if len(pair := list(group)) == 2:
                buffer = ide.buffers.get((root / path).as_uri()) or ide.open(path)
                await settle(ide)
                if await type_bug(ide, buffer, pair[0]):
                    shown += filter(None, [await type_bug(ide, buffer, pair[1])])
        before = processor_seconds()
        await asyncio.sleep(IDLE_SECONDS)
        idle = processor_seconds() - before
        on, off = [await listing(ide, buffer, live) * 1000 for live in (True, False)]
    return f"{median(shown) * 1000:.0f} ms | {on:.1f} ms | {off:.1f} ms | {idle:.2f} s"


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--samples", type=int, default=7)
    options = parser.parse_args()
    print(f"| Project | Failure shown | Listing, live | Not live | Idle for {IDLE_SECONDS} s |")
    print("|---|--:|--:|--:|--:|")

    def report(name: str, root: Path, package: str, path: str, python: Path) -> None:
        if options.only and name not in options.only:
            return
        home = {"ASSAY_HOME": str(options.work / f"{name}.home"), "ASSAY_PYTHON": str(python)}
        environment = {**os.environ, **home, "ASSAY_MODEL": "none"}
        bugs = (bug for bug in seeded_bugs(root, package, 2, 1) if bug.path == f"{package}/{path}")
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
