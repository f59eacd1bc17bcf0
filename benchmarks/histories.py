"""A day's real commits: `assay check` beside pytest-testmon and plain pytest, with tests only.

Each tool has a clone of its own, and records at the history's start. Each commit is then laid over the clone as
uncommitted work, judged, and committed. The peers run with no daemon alive.

After the last commit, a seeded bug is fixed through the simulated IDE, by a scripted model that knows the right code.
The tool `cold` judges the first commit with nothing recorded.
"""

import asyncio
import json
import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Generator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from time import perf_counter
from typing import Any

from checkouts import Row, parser_for, read_rows
from real_bugs import fix_in_ide
from seeding import seeded_bugs
from verdicts import assay_command

NO_CHECKERS = "ruff,-ruff,-pyright"
"""Naming one makes it the only one, and then it is left out too."""
PEERS = {"testmon": ["--testmon"], "pytest": []}


def timed(command: list[str], root: Path, environment: dict[str, str]) -> tuple[float, Any]:
    began = perf_counter()
    done = subprocess.run(command, cwd=root, env=environment, capture_output=True, text=True, check=False)
    return perf_counter() - began, done


def git(root: Path, *arguments: str) -> None:
    subprocess.run(["git", *arguments], cwd=root, check=True, capture_output=True)


def commit_all(root: Path) -> None:
    """The folder becomes a repository if it is not one yet."""
    identity = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid"]
    git(root, "init")
    git(root, "add", "--all")
    git(root, *identity, "commit", "--message", "Prepare the base")


def prepare(row: Row, source: Path, root: Path, more: list[str]) -> dict[str, str]:
    """A clone at the start, installed editable. Returns the environment in which to run things there."""
    if not (root / ".venv").exists():
        git(root.parent, "clone", "--quiet", str(source), root.name)
        git(root, "checkout", "--quiet", row["start"])
        uv = [sys.executable, "-m", "uv", "--quiet"]
        subprocess.run([*uv, "venv", "--python", row["python"], ".venv"], cwd=root, check=True)
        install = ["pip", "install", "--compile-bytecode", "--python", ".venv"]
        install += ["--editable", "."] if row.get("editable", True) else []
        subprocess.run([*uv, *install, *row["packages"], *more], cwd=root, check=True)
    git(root, "checkout", "--quiet", "--force", row["start"])
    git(root, "clean", "--force", "-d")
    for file in root.glob(".testmondata*"):
        file.unlink()
    kept = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    return kept | {
        "VIRTUAL_ENV": str(root / ".venv"),
        "PATH": f"{root / '.venv/bin'}{os.pathsep}{kept['PATH']}",
    }


def lay_over(root: Path, before: str, commit: str) -> None:
    git(root, "checkout", "--quiet", "--force", commit)
    git(root, "reset", "--quiet", "--mixed", before)


def replay_peer(
    row: Row, root: Path, environment: dict[str, str], options: list[str]
) -> list[dict[str, Any]]:
    command, found = [str(root / ".venv/bin/pytest"), "-q", *row["args"], *options], []
    timed(command[:2] + ["--collect-only"], root, environment)  # A user's bytecode is already there.
    for commit in [row["start"], *row["commits"]]:
        git(root, "checkout", "--quiet", "--force", commit)
        seconds, done = timed(command, root, environment)
        found.append({"seconds": seconds, "passes": done.returncode in (0, 5)})
    return found


@contextmanager
def fresh_assay(row: Row, root: Path, environment: dict[str, str]) -> Generator[dict[str, str]]:
    """The variables for an Assay that has recorded nothing, and runs only the tests."""
    with tempfile.TemporaryDirectory() as home:
        command = shlex.join(["pytest", *row["args"]])
        settings = {"ASSAY_HOME": home, "ASSAY_CHECKERS": NO_CHECKERS, "ASSAY_TEST_COMMAND": command}
        try:
            yield environment | settings
        finally:
            timed(assay_command("daemon", "stop"), root, environment | settings)


def check(root: Path, environment: dict[str, str]) -> dict[str, Any]:
    seconds, done = timed(assay_command("check", "--json"), root, environment)
    report = json.loads(done.stdout or "{}") or {"verdict": "error", "message": done.stderr}
    print(_described(report := {**report, "seconds": seconds}), file=sys.stderr, flush=True)
    return report


def fix_a_seeded_bug(row: Row, root: Path, environment: dict[str, str]) -> str:
    """The first that a test catches, in the files that the history has changed."""
    git(root, "checkout", "--quiet", "--force", row["commits"][-1])
    command = ["git", "diff", "--name-only", row["start"], "--", "*.py"]
    changed = subprocess.run(command, cwd=root, capture_output=True, text=True, check=True).stdout.split()
    package = "src" if (root / "src").is_dir() else row["repo"].partition("/")[2]
    for bug in (bug for bug in seeded_bugs(root, package, 1, seed=1) if bug.path in changed):
        right = (root / bug.path).read_text()
        try:
            (root / bug.path).write_text(bug.applied_to(right))
            if any("::" in test for test in check(root, environment).get("failing_tests", ())):
                report, seconds, _ = asyncio.run(fix_in_ide(root, bug.path, right, environment))
                return f"the fix of {bug.function} is {report['verdict']} in {seconds:.1f} s. {report['message']}"
        finally:
            (root / bug.path).write_text(right)
    return "no seeded bug was caught"


def replay_assay(row: Row, root: Path, environment: dict[str, str]) -> list[dict[str, Any]]:
    with fresh_assay(row, root, environment) as with_assay:
        seconds, done = timed(assay_command("map"), root, with_assay)
        found: list[dict[str, Any]] = [{"seconds": seconds, "verdict": done.stdout.strip() or done.stderr}]
        for before, commit in pairwise([row["start"], *row["commits"]]):
            lay_over(root, before, commit)
            found.append(check(root, with_assay))
        print(f"{root.name}: {fix_a_seeded_bug(row, root, with_assay)}", flush=True)
    return found


def compare_cold(row: Row, root: Path, environment: dict[str, str]) -> str:
    lay_over(root, row["start"], row["commits"][0])
    command = [str(root / ".venv/bin/pytest"), "-q", *row["args"]]
    timed([*command, "--collect-only"], root, environment)  # A user's bytecode is already there.
    own, _ = timed(command, root, environment)
    with fresh_assay(row, root, environment) as with_assay:
        report = check(root, with_assay)
    return f"pytest {own:.1f} s; {report['verdict']} in {report['seconds']:.1f} s with nothing recorded"


def _described(report: dict[str, Any]) -> str:
    tests = report.get("tests", {})
    counts = f"ran {tests.get('ran')}, reused {tests.get('reused')}"
    why = report.get("whole_suite") or (report["message"][:150] if report["verdict"] != "verified" else "")
    return f"{report['seconds']:6.2f} s {report['verdict']}, {counts}. {why}"


def summarise(name: str, runs: dict[str, list[dict[str, Any]]]) -> str:
    totals = {tool: sum(one["seconds"] for one in found[1:]) for tool, found in runs.items()}
    lines = [
        f"{name}: {tool} {totals[tool]:.1f} s, after recording for {runs[tool][0]['seconds']:.1f} s"
        for tool in runs
    ]
    if checks := runs.get("assay", [])[1:]:
        reused, total = (
            sum(one.get("tests", {}).get(key, 0) for one in checks) for key in ("reused", "total")
        )
        verdicts = [one["verdict"] for one in checks]
        counts = ", ".join(f"{verdicts.count(verdict)} {verdict}" for verdict in sorted(set(verdicts)))
        lines.append(f"{name}: {counts}; {reused / max(total, 1):.0%} of results reused")
        lines += [
            f"{name}: assay takes {totals['assay'] / totals[p]:.2f} of {p}'s time" for p in PEERS if p in runs
        ]
    for peer in PEERS.keys() & runs.keys():
        pairs = zip(checks, runs[peer][1:], strict=False)
        wrong = sum((check["verdict"] in ("failed", "error")) == one["passes"] for check, one in pairs)
        if checks:
            lines.append(f"{name}: {wrong} verdicts disagree with {peer}")
    return "\n".join(lines)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--tools", default="assay,testmon,pytest,cold", help="which to run")
    options, results = parser.parse_args(), {}
    options.work.mkdir(parents=True, exist_ok=True)
    for row in read_rows(options.data / "histories-dev.jsonl"):
        name = row["repo"].partition("/")[2]
        if options.only and name not in options.only:
            continue
        runs = results[name] = {}
        for tool in options.tools.split(","):
            root = options.work / f"{name}-{'pytest' if tool == 'cold' else tool}"
            environment = prepare(
                row, options.clones / name, root, ["pytest-testmon"] if tool == "testmon" else []
            )
            if tool == "cold":
                print(f"{name}: {compare_cold(row, root, environment)}", flush=True)
                continue
            is_peer = tool in PEERS
            runs[tool] = (
                replay_peer(row, root, environment, PEERS[tool])
                if is_peer
                else replay_assay(row, root, environment)
            )
            print(tool, *(f"{one['seconds']:.1f}" for one in runs[tool]), file=sys.stderr, flush=True)
        print(summarise(name, runs), flush=True)
    if options.out:
        options.out.write_text(json.dumps(results))


if __name__ == "__main__":
    main()
