"""Does strength tell right edits from lucky ones, and what does it cost?

thin    each MBPP+ reference and overfit version as an edit of the buggy one; then `strengthen` on unpinned references
real    each maintainers' fix with its new tests and without them, warm
search  `assay fix` with no model on each real bug; read each diff beside the maintainers'
mutmut  the processor's time for each mutant of the function that a fix changes, from cold, beside mutmut's
"""

import asyncio
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing, suppress
from pathlib import Path
from statistics import median
from time import perf_counter

import psutil
from checkouts import Checkout, Row, checked_out, make_environment, name_of, parser_for, pick, read_rows
from verdicts import fresh_home, run_assay

from assay.core.change import Change
from assay.core.goal import Goal
from assay.core.report import Report
from assay.core.task import Request
from assay.engine.actions.strengthen import strengthen
from assay.engine.actions.verify import verify
from assay.engine.engine import Engine
from assay.engine.verification.strength import add_strength, test_again
from assay.syntax.mutants import in_turn, seed, sites_in
from assay.syntax.statement_diff import compare
from assay.testing.strength import assess, tester_for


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
            return summary((await verify(engine.open(file, folder=root), {file: row[version]})).report)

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
                outcome = await strengthen(engine.open(file, folder=root), Request("generate"))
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


async def beside_mutmut(row: Row, root: Path) -> Row:
    """`root` has the fixed project, and an environment with mutmut."""
    path, start = row["source"], processor_seconds()
    async with aclosing(Engine()) as engine:
        session = engine.open(root / path, folder=root)
        text = session.snapshot.text(path)
        changed = compare(path, (root / "before.txt").read_text(), text).functions
        site = next(site for site in sites_in(path, text) if site.name in changed)
        mutants, _ = in_turn(seed(site), 1000)
        mutation = await tester_for((await session.checks()).tester, session.snapshot, [site], 600)
        set_up = processor_seconds() - start
        await assess(mutation, mutants)
        ours, before = processor_seconds() - start, processor_seconds()
        await mutation.by_swap(mutants)
        parts = {"set-up": round(set_up, 2), "tests alone": round(processor_seconds() - before, 2)}
    package = path.removeprefix("src/").partition("/")[0]
    others = "src" if path.startswith("src/") else package
    rest = [f"  {f.relative_to(root)}\n" for f in (root / others).rglob("*.py") if f != root / path]
    with (root / "setup.cfg").open("a") as file:
        file.write(f"\n[mutmut]\npaths_to_mutate={others}/\ndo_not_mutate=\n{''.join(rest)}")
    name = (
        "x" + "".join(f"ǁ{part}" for part in site.name.split(".")) if "." in site.name else f"x_{site.name}"
    )
    start, command = processor_seconds(), [root / ".venv" / "bin" / "mutmut", "run", f"*.{name}__mutmut_*"]
    done = await asyncio.to_thread(
        subprocess.run, command, cwd=root, capture_output=True, text=True, check=False
    )
    theirs = set(re.findall(rf"{name}__mutmut_\d+", done.stdout))
    if not theirs:
        sys.exit(f"mutmut ran no mutant:\n{(done.stdout + done.stderr)[-2000:]}")
    times = {
        "assay": (len(mutants), round(ours, 2), parts),
        "mutmut": (len(theirs), round(processor_seconds() - start, 2)),
    }
    return {"name": f"{name_of(row)} {site.name}, mutants and seconds: {times}", "mode": "mutmut"}


async def mutmut(rows: Sequence[Row], work: Path, clones: Path | None) -> AsyncIterator[Row]:
    for row in rows:
        with checked_out(row, work, clones) as checkout, fresh_home() as (scratch, _):
            checkout.lay_over(row["source"], *row["test_files"])
            root = shutil.copytree(checkout.root, scratch / "copy", ignore=shutil.ignore_patterns(".venv"))
            (root / "before.txt").write_text(checkout.versions(row["source"])[0])
            make_environment(root / ".venv", "--editable", str(root), "mutmut", *row["packages"])
            yield await beside_mutmut(row, root)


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
    parser.add_argument("--mode", choices=("thin", "real", "search", "mutmut"), required=True)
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
            results = {"real": real, "search": search, "mutmut": mutmut}[options.mode](
                rows, options.work, options.clones
            )
        asyncio.run(tabulate(results, options.out))


if __name__ == "__main__":
    main()
