"""One-line bugs seeded in four real projects: is the verdict `failed` exactly where their own commands fail?

The own commands are pytest, and the linters and type checkers that the project configures. Each bug is judged with
every test run, and with the test map. Every result is appended to a file under --work, and a later run goes on from
there.

With --declarations, the edits lie outside function bodies. They are judged with the map, against pytest alone.
With --cost, it compares the processor time of a first `assay check` with that of those commands instead.
"""

import asyncio
import json
import os
import re
import resource
import shutil
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import psutil
from checkouts import Checkout, Row, checked_out, configured_checkers, name_of, parser_for, pick, read_rows
from declarations import Edit, seeded_declarations
from histories import NO_CHECKERS
from seeding import seeded_bugs
from verdicts import assay_command, fresh_home

from assay.engine.actions.verify import verify
from assay.engine.engine import Engine
from assay.testing.mapping import build_map

MODES = ("map", "no map")
SEED, TEST_SECONDS, SUITE_SECONDS = 1, 10, 90


def own_commands(checkout: Checkout) -> list[list[object]]:
    """The quickest first."""
    tools, chosen = checkout.python.parent, configured_checkers(checkout.root)
    linters = {"ruff": ["check", "--no-fix", "--output-format=concise"], "flake8": ["--extend-exclude=.venv"]}
    commands: list[list[object]] = [[tools / name, *linters[name]] for name in linters if name in chosen]
    commands.append([checkout.python, "-m", "pytest", "-q", "-p", "no:cacheprovider"])
    hooks = checkout.root / ".pre-commit-config.yaml"
    if "mypy" in chosen:
        hooked = hooks.exists() and "mirrors-mypy" in hooks.read_text()
        commands.append([tools / "mypy", *["--ignore-missing-imports", "src", "tests"] * hooked])
    if "[tool.pyright" in (checkout.root / "pyproject.toml").read_text():
        commands.append([sys.executable, "-m", "pyright", "--pythonpath", checkout.python])
    return commands


def own_findings(checkout: Checkout, old: Sequence[str] | None = None, tests_only: bool = False) -> list[str]:
    """The tests that fail and what the checkers find, without line numbers. Given `old`, the first new ones."""
    found: list[str] = []
    failing = [f"--deselect={finding}" for finding in old or () if "::" in finding]
    for command in own_commands(checkout):
        if tests_only and "pytest" not in command:
            continue
        stop = ["-x", *failing] if old is not None and "pytest" in command else []
        try:
            done = subprocess.run(
                [*map(str, command), *stop],
                cwd=checkout.root,
                capture_output=True,
                timeout=SUITE_SECONDS,
                check=False,
            )
        except subprocess.TimeoutExpired:
            return ["timeout"]
        output = done.stdout.decode(errors="replace")
        found += re.findall(r"(?m)^(?:FAILED|ERROR) (.+?)(?: - .*)?$", output)
        found += map(" ".join, re.findall(r"(?m)^(\S+\.py):\d+:\d+: ([A-Z]+\d+)", output))
        found += map(" ".join, re.findall(r"(?m)^ *(\S+\.py):[\d:]+(?: -)? error: (.*)", output))
        if done.returncode not in (0, 1):
            found.append(f"exit status {done.returncode}")
        if old is not None and (new := list(Counter(found) - Counter(old))):
            return new[:3]
    return found if old is None else []


def write(checkout: Checkout, path: str, text: str | None) -> None:
    file = checkout.root / path
    for compiled in file.parent.glob(f"__pycache__/{file.stem}.*"):
        compiled.unlink()
    if text is None:
        file.unlink()
        if not any(file.parent.glob("*.py")):
            shutil.rmtree(file.parent)
    else:
        file.parent.mkdir(exist_ok=True)
        file.write_text(text)


def package_of(row: Row, checkout: Checkout) -> str:
    folder = checkout.root / row["import_root"]
    package = next(p.parent for p in sorted(folder.glob("*/__init__.py")) if p.parent.name in row["repo"])
    return package.relative_to(checkout.root).as_posix()


def bugs_in(row: Row, checkout: Checkout) -> Any:
    return seeded_bugs(checkout.root, package_of(row, checkout), 3, SEED)


def edits_in(row: Row, checkout: Checkout, declarations: bool) -> Iterator[Edit]:
    if declarations:
        yield from seeded_declarations(checkout.root, package_of(row, checkout), SEED)
        return
    for bug in bugs_in(row, checkout):
        text = bug.applied_to((checkout.root / bug.path).read_text())
        yield Edit("bug", bug.path, f"{bug.line} {bug.text.strip()}", text)


class Results:
    def __init__(self, file: Path) -> None:
        self._file = file
        self.known = dict(map(json.loads, file.read_text().splitlines())) if file.exists() else {}

    def add(self, key: str, value: object) -> None:
        self.known[key] = value
        with self._file.open("a") as lines:
            print(json.dumps([key, value]), file=lines)


async def judge(row: Row, checkout: Checkout, options: Any, own: Results, ours: Results, home: Path) -> None:
    tests_only, modes = options.declarations, ["map"] if options.declarations else MODES
    if name_of(row) not in own.known:
        own.add(name_of(row), own_findings(checkout, tests_only=tests_only))
    engine = Engine()
    flags: dict[str, Any] = {
        "model": "none",
        "home": str(home),
        "test_timeout": TEST_SECONDS,
        "strength": "off",
    }
    flags |= {"test_command": "pytest"} if tests_only else {}
    try:
        for edit in islice(edits_in(row, checkout, options.declarations), options.each):
            key, file = f"{name_of(row)} {edit.kind}: {edit.path} {edit.label}", checkout.root / edit.path
            if key not in own.known:
                text = file.read_text() if file.exists() else None
                write(checkout, edit.path, edit.text)
                own.add(key, own_findings(checkout, own.known[name_of(row)], tests_only))
                write(checkout, edit.path, text)
            for mode in (mode for mode in modes if f"{mode}: {key}" not in ours.known):
                unaided = tests_only or any("::" in finding for finding in own.known[key])
                session = engine.open(
                    None, folder=checkout.root, flags=flags | ({"checkers": NO_CHECKERS} if unaided else {})
                )
                await build_map((await session.checks()).tester, session.snapshot, None)
                report = (await verify(replace(session, reuses=mode == "map"), {file: edit.text})).report
                found = [report.verdict, report.selection, report.tests.ran, report.message[:300]]
                ours.add(f"{mode}: {key}", found)
                print(mode, key, bool(own.known[key]), found[:3], file=sys.stderr, flush=True)
    finally:
        await engine.aclose()


def print_table(own: Results, ours: Results) -> None:
    counts: Counter[tuple[str, str, bool, str]] = Counter()
    for name, (verdict, *_, message) in ours.known.items():
        mode, _, key = name.partition(": ")
        counts[key.split()[0].rpartition("-")[0], mode, bool(own.known[key]), verdict] += 1
        if (verdict == "failed") != bool(own.known[key]):
            print(f"Disagreement, {name}\n  own commands: {own.known[key]}\n  {verdict}: {message}")
    print(
        "| Project | Selection | Own commands | `failed` | `unproven` | `verified` |\n|---|---|---|--:|--:|--:|"
    )
    for project, mode, fails in sorted({key[:3] for key in counts}):
        cells = (counts[project, mode, fails, verdict] for verdict in ("failed", "unproven", "verified"))
        print(f"| {project} | {mode} | {'fail' if fails else 'pass'} | {' | '.join(map(str, cells))} |")


def processor_seconds(command: list[object], folder: Path, environment: dict[str, str]) -> float:
    """With all that it starts. A sandbox's processes are killed and never waited for, so they are sampled."""
    before, most = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), 0.0
    null = subprocess.DEVNULL
    process = psutil.Popen([*map(str, command)], cwd=folder, env=environment, stdout=null, stderr=null)
    while process.poll() is None:
        with suppress(psutil.Error):
            most = max(
                most, sum(sum(p.cpu_times()[:4]) for p in (process, *process.children(recursive=True)))
            )
        time.sleep(0.1)
    return max(most, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)


def print_cost(row: Row, checkout: Checkout) -> None:
    """The edit is harmless, so that every test runs."""
    bug = next(bug for bug in bugs_in(row, checkout) if re.match(r" +return \S+$", bug.text))
    lines = (checkout.root / bug.path).read_text().split("\n")
    lines[bug.line - 1] = lines[bug.line - 1].replace("return ", "return None or ", 1)
    own_findings(checkout)
    write(checkout, bug.path, "\n".join(lines))
    theirs = sum(processor_seconds(c, checkout.root, dict(os.environ)) for c in own_commands(checkout))
    with fresh_home() as (_, environment):
        ours = processor_seconds(
            [*assay_command("check")], checkout.root, environment | {"ASSAY_DAEMON": "0"}
        )
    print(
        f"{name_of(row)}: own commands {theirs:.1f} s, first verdict {ours:.1f} s, limit {1.5 * theirs + 1:.1f} s"
    )


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--bugs", type=int, default=300, help="in all four projects together")
    parser.add_argument("--declarations", action="store_true")
    parser.add_argument("--cost", action="store_true")
    parser.add_argument("--again", action="store_true", help="forget Assay's verdicts, and keep the rest")
    options = parser.parse_args()
    # A seeded bug may eat memory without end.
    resource.setrlimit(resource.RLIMIT_DATA, (8 << 30, 8 << 30))
    rows = list({row["repo"]: row for row in read_rows(options.data / "real-bugs-dev.jsonl")}.values())
    options.each = -(-options.bugs // len(rows))
    (folder := options.work / ("declarations" if options.declarations else "differential")).mkdir(
        parents=True, exist_ok=True
    )
    if options.again:
        (folder / "verdicts.jsonl").unlink(missing_ok=True)
    own, ours = Results(folder / "own.jsonl"), Results(folder / "verdicts.jsonl")
    for row in pick(rows, options.only):
        with checked_out(row, options.work, options.clones) as checkout:
            if options.cost:
                print_cost(row, checkout)
            else:
                asyncio.run(judge(row, checkout, options, own, ours, folder))
    if not options.cost:
        print_table(own, ours)


if __name__ == "__main__":
    main()
