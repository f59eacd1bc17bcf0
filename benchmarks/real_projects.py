"""Assay on five projects from their source packages: does it see what their own runners see, and fix a bug?

The bug is the first one-line slip, in a seeded order, that the project's own runner catches. `assay fix` is given
no target and no model. If that fails it gets a scripted model, which knows the right function: that shows that
the fault is located and the fix verified, and says nothing about any real model.
"""

import asyncio
import json
import os
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from seeding import Bug, fetch, seeded_bugs

from assay.core.text import split_lines
from assay.syntax.symbols import function_named

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from mock_model import MockModel, fenced
from runs import Runs

SEED = 1
STATUS = {"PASSED": "passed", "XPASS": "passed", "ok": "passed", "SKIPPED": "skipped", "XFAIL": "skipped"}


@dataclass(frozen=True)
class Subject:
    name: str
    version: str
    layout: str
    source: str
    install: tuple[str, ...]


SUBJECTS = [
    Subject("itsdangerous", "2.2.0", "`src/`, editable", "src", ("pytest", "freezegun", "-e", ".")),
    Subject("schedule", "1.2.2", "unittest, no pytest", "schedule", ("pytz",)),
    Subject(
        "async-lru",
        "2.5.0",
        "async, coverage",
        "async_lru",
        ("pytest<9", "pytest-asyncio", "pytest-cov", "pytest-timeout"),
    ),
    Subject("sqlparse", "0.6.1", "data files, subprocesses", "sqlparse", ("pytest", "-e", ".")),
    Subject("inflection", "0.6.1", "flat", "inflection", ("pytest",)),
]


def own_results(root: Path) -> dict[str, str]:
    """What the project's own runner says of each test."""
    python = root / ".venv/bin/python"
    with_pytest = (root / ".venv/bin/pytest").exists()
    runner = ["pytest", "--verbosity=1", "--tb=no"] if with_pytest else ["unittest", "-v"]
    environment = os.environ | {"PATH": f"{python.parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(
        [python, "-m", *runner],
        cwd=root,
        env=environment,
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )
    if with_pytest:
        found = re.findall(r"(?m)^(\S+::.*?) (PASSED|FAILED|SKIPPED|XFAIL|XPASS|ERROR)\b", done.stdout)
    else:
        rows = re.findall(r"(?m)^(\w+) \((\w+)\.(\w+)\S*\)(?:\n.*)? \.\.\. (\w+)", done.stderr)
        found = [(f"{module}.py::{case}::{name}", word) for name, module, case, word in rows]
    return {test: STATUS.get(word, "skipped" if word == "skipped" else "failed") for test, word in found}


async def assay_results(root: Path, cache: Path) -> dict[str, str]:
    runs = Runs(root, cache)
    try:
        await runs.run()
    finally:
        await runs.aclose()
    return {test.id: test.status for test in runs.last.results.values()}


def put(file: Path, text: str) -> None:
    file.write_text(text)
    for compiled in file.parent.glob(f"__pycache__/{file.stem}.*"):
        compiled.unlink()


def seed(root: Path, subject: Subject, before: dict[str, str]) -> tuple[Bug, str]:
    """Leaves the bug in place, and returns it with the text that it replaced."""
    for bug in seeded_bugs(root, subject.source, 1, SEED):
        original = (root / bug.path).read_text()
        put(root / bug.path, bug.applied_to(original))
        try:
            if own_results(root) != before:
                return bug, original
        except subprocess.TimeoutExpired:
            print(f"passed over {bug}, which hangs the suite", file=sys.stderr)
        put(root / bug.path, original)
    raise SystemExit(f"The tests of {subject.name} catch no seeded bug.")


def fix(root: Path, home: Path, settings: dict[str, str]) -> dict[str, Any]:
    command = [sys.executable, "-m", "assay", "fix", "--json", "--apply"]
    environment = os.environ | {"ASSAY_HOME": str(home)} | settings
    done = subprocess.run(command, cwd=root, env=environment, capture_output=True, text=True, check=False)
    print(done.stdout + done.stderr, file=sys.stderr)
    return json.loads(done.stdout) if done.stdout else {"verdict": "error", "proposer": None}


def measure(subject: Subject, folder: Path) -> list[str]:
    root = fetch(subject.name, folder, subject.version)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", root / ".venv"], check=True)
    pip = [sys.executable, "-m", "pip", "-q", "--python", root / ".venv/bin/python"]
    subprocess.run([*pip, "install", *subject.install], cwd=root, check=True)
    own, seen = own_results(root), asyncio.run(assay_results(root, folder / "cache"))
    if not own:
        raise SystemExit(f"The own runner of {subject.name} ran no test. Mend its environment.")
    differing = {test for test, _ in own.items() ^ seen.items()}
    for test in sorted(differing):
        print(f"{test}: {own.get(test)} by its own runner, {seen.get(test)} by Assay", file=sys.stderr)

    bug, original = seed(root, subject, own)
    report = fix(root, folder / "home", {"ASSAY_MODEL": "none"})
    if report["verdict"] != "verified":
        function = function_named(original, bug.function)
        assert function
        with MockModel([fenced("".join(split_lines(original)[function.start - 1 : function.end]))]) as model:
            report = fix(root, folder / "home", model.env | {"ASSAY_SEARCH": "0"})
    text = (root / bug.path).read_text()
    put(root / bug.path, text)
    return [
        f"{subject.name} {subject.version}",
        subject.layout,
        f"{len(own.keys() - differing)} of {len(own.keys() | seen.keys())}",
        f"`{bug.function}`",
        {"agent": "scripted model", None: "nothing"}.get(report["proposer"], report["proposer"]),
        f"`{report['verdict']}`",
        "yes" if own_results(root) == own else "no",
        "yes" if text == original else "no",
    ]


def main() -> None:
    heads = ["Project", "Layout", "Tests that agree", "Bug in", "Fixed by", "Verdict"]
    heads += ["Own runner as before", "Original text restored"]
    print(f"| {' | '.join(heads)} |\n{'|---' * len(heads)}|")
    with tempfile.TemporaryDirectory() as folder:
        for subject in SUBJECTS:
            if subject.name in sys.argv[1:] or not sys.argv[1:]:
                print(f"| {' | '.join(measure(subject, Path(folder).resolve()))} |", flush=True)


if __name__ == "__main__":
    main()
