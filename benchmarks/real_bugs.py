"""Bugs that maintainers fixed: is the fix verified, and its reversal rejected?

fix       `assay verify` on the fix, over the parent with the commit's tests
reversal  `assay verify` on the old source, over the fixed source and those tests
ide       `assay.fix` in the simulated IDE with search off, and a scripted model that answers with the fix
whole     `assay fix` with no target, search or tools, and a scripted model that answers with the whole fixed file
"""

import ast
import asyncio
import sys
from collections.abc import Iterator
from pathlib import Path
from time import perf_counter

from checkouts import REPOSITORY, Checkout, Row, checked_out, name_of, parser_for, pick, read_rows
from verdicts import TIMEOUT, Report, Result, error, fresh_home, run_assay, tabulate

sys.path.append(str(REPOSITORY / "tests"))

from assay.ide import Ide, ServerError
from mock_model import MockModel, fenced

MODES = ("fix", "reversal", "ide", "whole")
QUIET = {"on_save": "off", "test_diagnostics": False, "pyright_diagnostics": False}
Function = ast.FunctionDef | ast.AsyncFunctionDef


def statements(text: str) -> list[tuple[str, ast.stmt]]:
    """The statements of a module and of its classes, each with the name of its class or ''."""
    found: list[tuple[str, ast.stmt]] = []
    for node in ast.parse(text).body:
        found += [(node.name, part) for part in node.body] if isinstance(node, ast.ClassDef) else [("", node)]
    return found


def differing(text: str, other: str) -> Iterator[tuple[str, ast.stmt]]:
    """The statements of `text` that `other` lacks."""
    known = {(owner, ast.dump(node)) for owner, node in statements(other)}
    return ((owner, node) for owner, node in statements(text) if (owner, ast.dump(node)) not in known)


def reply_for(old: str, new: str) -> str:
    """The fix as a model would give it: each import, variable, function or method that changes, in full."""
    lines, parts, last_owner = new.split("\n"), [], ""
    for owner, node in differing(new, old):
        first = min(part.lineno for part in [node, *getattr(node, "decorator_list", [])])
        header = [f"class {owner}:"] if owner not in ("", last_owner) else []
        parts.append("\n".join(header + lines[first - 1 : node.end_lineno]))
        last_owner = owner
    return fenced("\n\n\n".join(parts))


def cursor_for(old: str, new: str) -> int:
    """The offset of the first function that the fix changes, or else of the first other statement."""
    nodes = [node for _, node in differing(old, new)]
    node = next((node for node in nodes if isinstance(node, Function)), nodes[0])
    return sum(len(line) + 1 for line in old.split("\n")[: node.lineno - 1]) + node.col_offset


async def fix_in_ide(
    root: Path, source: str, new: str, environment: dict[str, str]
) -> tuple[Report, float, bool]:
    """The report, the seconds, and whether the buffer ends with all of the `new` code."""
    old = (root / source).read_text()
    start = perf_counter()
    with MockModel([reply_for(old, new)]) as model:
        environment = environment | model.env | {"ASSAY_SEARCH": "0"}
        try:
            async with Ide(root, settings=QUIET, environment=environment) as ide:
                buffer = ide.open(source)
                buffer.selection = (cursor_for(old, new),) * 2
                report = await asyncio.wait_for(ide.run("fix", buffer), TIMEOUT)
                return report, perf_counter() - start, not any(differing(new, buffer.text))
        except (ServerError, TimeoutError) as problem:
            return error(f"{type(problem).__name__}: {problem}"), perf_counter() - start, False


def measure(row: Row, mode: str, checkout: Checkout) -> Result:
    source, reverse = row["source"], mode == "reversal"
    checkout.reset()
    checkout.lay_over(*row["test_files"], *([source] if reverse else []))
    with fresh_home() as (scratch, environment):
        if mode == "ide":
            report, seconds, whole = asyncio.run(
                fix_in_ide(checkout.root, source, checkout.versions(source)[1], environment)
            )
            return Result(name_of(row), mode, ["verified"], report, seconds, {"whole_fix_applied": whole})
        old, new = checkout.versions(source)
        if mode == "whole":
            with MockModel([fenced(new)]) as model:
                environment = environment | model.env | {"ASSAY_SEARCH": "0", "ASSAY_TOOLS": "off"}
                report, seconds = run_assay(["fix", "--json"], checkout.root, environment)
            return Result(name_of(row), mode, ["verified", "unproven"], report, seconds)
        candidate = scratch / "candidate.py"
        candidate.write_bytes((old if reverse else new).encode())
        arguments = ["verify", source, "--with", str(candidate), "--json"]
        report, seconds = run_assay(arguments, checkout.root, environment)
    return Result(name_of(row), mode, ["failed" if reverse else "verified"], report, seconds)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--mode", action="append", choices=MODES, help="may be repeated; all by default")
    options = parser.parse_args()
    rows = pick(read_rows(options.data / "real-bugs-dev.jsonl"), options.only)

    def results() -> Iterator[Result]:
        for row in rows:
            with checked_out(row, options.work, options.clones) as checkout:
                yield from (measure(row, mode, checkout) for mode in options.mode or MODES)

    tabulate(results(), options.out)


if __name__ == "__main__":
    main()
