"""Does strength tell right edits from lucky ones, and what does it cost?

thin    each MBPP+ reference and overfit version as an edit of the buggy one; then `strengthen` on unpinned references
real    each maintainers' fix with its new tests and without them, warm
search  `assay fix` with no model on each real bug; read each diff beside the maintainers'
"""

import asyncio
import json
import os
from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing, suppress
from pathlib import Path
from statistics import median
from time import perf_counter

import psutil
from checkouts import Checkout, Row, checked_out, name_of, parser_for, pick, read_rows
from verdicts import fresh_home, run_assay

from assay.core.change import Change
from assay.core.goal import Goal
from assay.core.report import Report
from assay.core.task import Request
from assay.engine.engine import Engine
from assay.engine.strength import add_strength, test_again


def processor_seconds() -> float:
    """Of this process and all below it. Unlike the clock, it does not count other work on the machine."""
    total = 0.0
    for process in (psutil.Process(), *psutil.Process().children(recursive=True)):
        with suppress(psutil.Error):
            total += sum(process.cpu_times()[:4])
    return total


def summary(report: Report) -> Row:
    strength = report.strength
    return {
        "verdict": report.verdict,
        "message": report.message,
        **(strength.model_dump() if strength else {}),
    }


async def thin(rows: Sequence[Row], root: Path) -> AsyncIterator[Row]:
    file, tests = root / "solution.py", root / "test_solution.py"
    root.mkdir()
    (root / "pyproject.toml").touch()
    async with aclosing(Engine()) as engine:

        async def submit(row: Row, version: str) -> Row:
            file.write_text(row["buggy"])
            return summary((await engine.open(file, folder=root).verify({file: row[version]})).report)

        for row in rows:
            asserts = (line for line in row["tests"].splitlines() if line.startswith("assert"))
            head = (
                "import math\n\n" * ("math." in row["tests"]) + f"from solution import {row['entry_point']}\n"
            )
            tests.write_text(
                head + "".join(f"\n\ndef test_{n}():\n    {line}\n" for n, line in enumerate(asserts))
            )
            if row.get("overfit"):
                yield {"name": row["id"], "mode": "overfit", **await submit(row, "overfit")}
            yield (found := {"name": row["id"], "mode": "reference", **await submit(row, "reference")})
            if not found.get("pinned"):
                file.write_text(row["reference"])
                outcome = await engine.open(file, folder=root).strengthen(
                    Request("generate", row["entry_point"])
                )
                for edit in outcome.changes:
                    edit.file.write_text(edit.new or "")
                added = {"added": outcome.report.diff, "said": outcome.report.message}
                yield {"name": row["id"], "mode": "strengthened", **added, **await submit(row, "reference")}


async def measure_fix(engine: Engine, row: Row, checkout: Checkout, with_tests: bool) -> Row:
    paths = [row["source"], *row["test_files"] * with_tests]
    texts = {path: checkout.git("show", f"{row['commit']}:{path}").decode() for path in paths}
    session = engine.open(checkout.root / row["source"], folder=checkout.root)
    change, checks = Change.of(session.snapshot, texts), await session.checks()
    evidence = await test_again(change, Goal(), checks)
    start, used = perf_counter(), processor_seconds()
    strength = (await add_strength(change, Goal(), checks, evidence)).strength
    return {
        "name": name_of(row),
        "mode": "with its tests" if with_tests else "without its tests",
        "seconds": round(perf_counter() - start, 2),
        "processor": round(processor_seconds() - used, 2),
        **(strength.model_dump() if strength else {"objections": evidence.objections[:1] or evidence.notes}),
    }


async def real(rows: Sequence[Row], work: Path, clones: Path | None) -> AsyncIterator[Row]:
    for row in rows:
        with checked_out(row, work, clones) as checkout:
            async with aclosing(Engine()) as engine:
                for with_tests in (True, False):
                    yield await measure_fix(engine, row, checkout, with_tests)


async def search(rows: Sequence[Row], work: Path, clones: Path | None) -> AsyncIterator[Row]:
    for row in rows:
        with checked_out(row, work, clones) as checkout:
            checkout.lay_over(*row["test_files"])
            report, _ = run_assay(["fix", row["source"], "--json"], checkout.root, os.environ)
            theirs = checkout.git("diff", f"{row['commit']}^", row["commit"], "--", row["source"]).decode()
        found = {name: report.get(name) for name in ("verdict", "message", "diff", "notes")}
        yield {
            "name": name_of(row),
            "mode": "search",
            **found,
            **(report.get("strength") or {}),
            "theirs": theirs,
        }


async def tabulate(results: AsyncIterator[Row], out: Path | None) -> None:
    modes: dict[str, list[Row]] = {}
    async for result in results:
        modes.setdefault(result["mode"], []).append(result)
        print(
            result["name"],
            result["mode"],
            result.get("verdict", ""),
            "pinned" * result.get("pinned", 0),
            flush=True,
        )
        if out:
            with out.open("a") as file:
                print(json.dumps(result), file=file)
    for mode, found in modes.items():
        timed = [
            f"median {n} {median(r[n] for r in found):.2f}" for n in ("seconds", "processor") if n in found[0]
        ]
        print(f"{mode}: {sum(bool(r.get('pinned')) for r in found)} of {len(found)} pinned", *timed, sep=", ")


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--mode", choices=("thin", "real", "search"), required=True)
    options = parser.parse_args()
    with fresh_home() as (scratch, environment):
        os.environ.update(environment)
        if options.mode == "thin":
            rows = read_rows(options.data / "mbpp-thin-dev.jsonl")
            results = thin(
                [row for row in rows if not options.only or row["id"] in options.only], scratch / "thin"
            )
        else:
            rows = pick(read_rows(options.data / "real-bugs-dev.jsonl"), options.only)
            results = (real if options.mode == "real" else search)(rows, options.work, options.clones)
        asyncio.run(tabulate(results, options.out))


if __name__ == "__main__":
    main()
