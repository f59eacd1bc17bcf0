"""Merged commits, left uncommitted on their parents: does `assay check` let them through?

commit  the commit as it is, which breaks no test
seeded  the commit and a one-line bug, in or near its changes, that the project's own pytest catches
"""

import ast
import difflib
import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from checkouts import Checkout, Row, checked_out, name_of, parser_for, pick, read_rows
from verdicts import Result, fresh_home, run_assay, tabulate

NOT_SOURCE = re.compile(r"(tests?|benchmarks?|examples|docs)/")
BUGS_A_FUNCTION = 2
PYTEST_TIMEOUT = 120


def failing_tests(checkout: Checkout, *arguments: str) -> list[str]:
    command = [checkout.python, "-m", "pytest", "-q", "--tb=no", "-rfE", *arguments]
    # Bytecode is stamped in whole seconds, so it could outlive a quick edit of the same length.
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    done = subprocess.run(
        command,
        cwd=checkout.root,
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=PYTEST_TIMEOUT,
        check=False,
    )
    return re.findall(r"(?m)^(?:FAILED|ERROR) (\S+::.+?)(?: - .*)?$", done.stdout)


def slips(function: ast.FunctionDef, lines: list[str]) -> Iterator[tuple[int, str]]:
    """Line numbers and their new texts, with a condition negated or a result dropped."""
    for node in ast.walk(function):
        if isinstance(node, ast.If):
            part, template = node.test, "not ({})"
        elif isinstance(node, ast.Return) and node.value and not isinstance(node.value, ast.Constant):
            part, template = node.value, "({}) and None"
        else:
            continue
        line = lines[part.lineno - 1]
        if part.lineno == part.end_lineno and line.isascii():
            start, end = part.col_offset, part.end_col_offset
            yield part.lineno, line[:start] + template.format(line[start:end]) + line[end:]


def nearby_bugs(row: Row, checkout: Checkout) -> list[Row]:
    """Possible bugs in the commit's source files, the nearest to a changed line first."""
    found: list[tuple[int, str, int, str]] = []
    for path in row["files"]:
        file = checkout.root / path
        if file.suffix != ".py" or NOT_SOURCE.match(path) or not file.exists():
            continue
        text = file.read_text()
        old = checkout.git("show", f"HEAD:{path}").decode() if checkout.git("ls-files", path) else ""
        lines = text.split("\n")
        blocks = difflib.SequenceMatcher(None, old.split("\n"), lines).get_opcodes()
        changed = [n + 1 for tag, *_, a, b in blocks if tag != "equal" for n in range(a, max(b, a + 1))]
        for function in (node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.FunctionDef)):
            bugs = [(min(abs(n - c) for c in changed), path, n, new) for n, new in slips(function, lines)]
            found += sorted(bugs)[:BUGS_A_FUNCTION]
    return [{"path": path, "line": line, "text": text} for _, path, line, text in sorted(set(found))]


def seed(bug: Row, root: Path) -> None:
    file = root / bug["path"]
    lines = file.read_text().split("\n")
    lines[bug["line"] - 1] = bug["text"]
    file.write_text("\n".join(lines))


def caught_bug(row: Row, checkout: Checkout) -> Row | None:
    """The nearest bug that fails a test which passes with the commit alone."""
    skipped = [f"--deselect={test}" for test in failing_tests(checkout)]
    for bug in nearby_bugs(row, checkout):
        file = checkout.root / bug["path"]
        before = file.read_bytes()
        seed(bug, checkout.root)
        try:
            failing = failing_tests(checkout, "-x", *skipped)
            # The second run rules out a test that fails by chance.
            if failing and failing == failing_tests(checkout, "-x", *skipped):
                return bug | {"caught_by": failing[0]}
        except subprocess.TimeoutExpired:
            continue
        finally:
            file.write_bytes(before)
    return None


def remembered_bug(row: Row, checkout: Checkout) -> Row | None:
    """Finding one takes many runs of the suite, so it is kept beside the checkout."""
    file = Path(f"{checkout.root}.bug.json")
    if not file.exists():
        checkout.reset()
        checkout.apply_commit()
        file.write_text(json.dumps(caught_bug(row, checkout)))
    return json.loads(file.read_text())


def measure(row: Row, checkout: Checkout, bug: Row | None) -> Result:
    checkout.reset()
    checkout.apply_commit()
    if bug:
        seed(bug, checkout.root)
    with fresh_home() as (_, environment):
        report, seconds = run_assay(["check", "--json"], checkout.root, environment)
    if bug:
        return Result(name_of(row), "seeded", ["failed"], report, seconds, bug)
    return Result(name_of(row), "commit", ["verified", "unproven", "clean"], report, seconds)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--seeded", action="store_true", help="run the seeded mode instead")
    options = parser.parse_args()
    rows = pick(read_rows(options.data / "real-commits-dev.jsonl"), options.only)

    def results() -> Iterator[Result]:
        for row in rows:
            with checked_out(row, options.work, options.clones) as checkout:
                if not options.seeded:
                    yield measure(row, checkout, None)
                elif bug := remembered_bug(row, checkout):
                    yield measure(row, checkout, bug)
                else:
                    print(f"The tests of {name_of(row)} catch no bug in its files.", file=sys.stderr)

    tabulate(results(), options.out)


if __name__ == "__main__":
    main()
