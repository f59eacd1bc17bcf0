"""Write a copy of a HumanEvalFix file with tests as thin as those of everyday code, for `assay eval`.

Each task loses its docstrings, and keeps one assertion that its bug fails and up to two others.
It runs the tasks' code with no sandbox, so give it only a file that you trust.

    python benchmarks/weak_tests.py TASKS > WEAK
"""

import ast
import json
import subprocess
import sys
from pathlib import Path
from random import Random

from assay.syntax.symbols import FunctionNode, body_without_docstring

MOST_ASSERTIONS = 3


def without_docstrings(code: str) -> str:
    tree = ast.parse(code)
    for node in ast.walk(tree):
        if isinstance(node, FunctionNode):
            node.body = list(body_without_docstring(node)) or node.body
    return f"{ast.unparse(tree)}\n"


def passes(code: str, assertion: str) -> bool:
    try:
        done = subprocess.run(
            [sys.executable, "-SE", "-c", f"{code}\n{assertion}"], capture_output=True, timeout=1, check=False
        )
    except subprocess.TimeoutExpired:
        return False
    return not done.returncode


def weakened(task: dict[str, str], count: int) -> dict[str, str] | None:
    """None if no assertion shows the bug by itself."""
    name, found = task["entry_point"], ast.walk(ast.parse(task["tests"]))
    written = (ast.unparse(node.test) for node in found if isinstance(node, ast.Assert))
    assertions = [f"assert {test}" for test in dict.fromkeys(written) if f"{name}(" in test]
    Random(task["id"]).shuffle(assertions)
    sound = (one for one in assertions if passes(task["reference"], one))
    if not (failing := next((one for one in sound if not passes(task["buggy"], one)), None)):
        return None
    others = (one for one in assertions if one != failing and passes(task["reference"], one))
    kept = [failing, *(one for _, one in zip(range(count - 1), others, strict=False))]
    return task | {"buggy": without_docstrings(task["buggy"]), "tests": "\n".join(kept)}


def main(file: Path) -> None:
    for number, line in enumerate(file.read_text(encoding="utf-8").splitlines()):
        if task := weakened(json.loads(line), 1 + number % MOST_ASSERTIONS):
            print(json.dumps(task))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
