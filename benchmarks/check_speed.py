"""`assay check` from a terminal, against `ruff check` plus `pytest --testmon -x`, both warm, on more-itertools.

Each tool has its own copy of the project, and sees the same edits in turn. A wrong edit is a seeded bug that
testmon catches, and a right one adds a statement with no effect to the same function.
"""

import ast
import os
import resource
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import median
from time import perf_counter

from checkouts import make_environment, parser_for
from seeding import Bug, fetch, seeded_bugs

ASSAY = Path(sys.executable).with_name("assay")


def timed(folder: Path, *commands: list[object], timeout: float = 1200) -> tuple[float, int]:
    start, status = perf_counter(), 0
    for command in commands:
        done = subprocess.run(
            [*map(str, command)], cwd=folder, capture_output=True, check=False, timeout=timeout
        )
        status = done.returncode
    return perf_counter() - start, status


def harmless(text: str, bug: Bug) -> str:
    function = next(
        node
        for node in ast.walk(ast.parse(text))
        if isinstance(node, ast.FunctionDef) and node.lineno <= bug.line <= node.end_lineno
    )
    first, lines = function.body[bool(ast.get_docstring(function))], text.split("\n")
    lines.insert(first.lineno - 1, f"{' ' * first.col_offset}id({bug.line})")
    return "\n".join(lines)


def measure(folder: Path, source: Path, samples: int) -> dict[str, list[float]]:
    ours, theirs, tools = folder / "ours", folder / "theirs", folder / "environment" / "bin"
    make_environment(tools.parent, "pytest", "pytest-testmon", "ruff")
    os.environ |= {
        "ASSAY_HOME": str(folder / "home"),
        "ASSAY_PYTHON": str(tools / "python"),
        "ASSAY_DAEMON": "1",
    }
    for copy in (ours, theirs):
        shutil.copytree(source, copy)
    identity = ["-c", "user.name=Assay", "-c", "user.email=assay@example.invalid"]
    timed(ours, ["git", "init"], ["git", "add", "-A"], ["git", *identity, "commit", "-m", "Start"])
    rival = [[tools / "ruff", "check"], [tools / "python", "-m", "pytest", "--testmon", "-x", "-q"]]
    seconds: dict[str, list[float]] = defaultdict(list)

    def both(kind: str, path: str, text: str) -> None:
        for copy in (ours, theirs):
            (copy / path).write_text(text)
        try:
            slow, fails = timed(theirs, *rival, timeout=10 if kind == "wrong" else 1200)
        except subprocess.TimeoutExpired:
            return  # The bug loops for ever.
        quick, status = timed(ours, [ASSAY, "check"])
        print(f"{kind}: {quick:.3f} s (exit {status}), against {slow:.3f} s (exit {fails})", file=sys.stderr)
        if bool(fails) == (kind == "wrong"):
            assert status == bool(fails), "the two disagree"
            seconds[kind].append(quick)
            seconds[f"{kind}, rival"].append(slow)

    for number, bug in enumerate(seeded_bugs(source, "more_itertools", 1, 1)):
        text = (source / bug.path).read_text()
        both("right" if number else "first", bug.path, harmless(text, bug))
        both("wrong", bug.path, bug.applied_to(text))
        both("unchanged", bug.path, text)
        if min(len(seconds["wrong"]), len(seconds["right"])) >= samples:
            break
    return seconds


def main() -> None:
    parser = parser_for(__doc__, clones=False)
    parser.add_argument("--samples", type=int, default=9)
    options = parser.parse_args()
    # A seeded bug may eat memory without end.
    resource.setrlimit(resource.RLIMIT_DATA, (8 << 30, 8 << 30))
    with tempfile.TemporaryDirectory() as folder:
        seconds = measure(Path(folder).resolve(), fetch("more-itertools", options.work), options.samples)
    print("| Edit | Samples | assay check | ruff and testmon | Ratio |\n|---|--:|--:|--:|--:|")
    for kind in ("first", "wrong", "right", "unchanged"):
        ours, theirs = median(seconds[kind]), median(seconds[f"{kind}, rival"])
        print(f"| {kind} | {len(seconds[kind])} | {ours:.3f} s | {theirs:.3f} s | {theirs / ours:.1f} |")


if __name__ == "__main__":
    main()
