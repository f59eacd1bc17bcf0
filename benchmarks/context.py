"""How often the function at fault is in the agent's context, for seeded bugs in real projects.

    python benchmarks/context.py FOLDER

FOLDER is that of `speed.py`, whose seeded bugs it takes. The ranking gets only the first failing test, with its
message and traceback: no target, no coverage and no git history.
"""

import argparse
import asyncio
import json
from collections import Counter
from dataclasses import replace
from pathlib import Path

from seeding import Bug
from verifier import LIMITS, PACKAGES, fetch, plain_python

from assay.checks.verify import verify
from assay.core.change import Change
from assay.core.goal import Goal
from assay.engine.engine import Engine
from assay.proposers.prompting.prompt import ROOMY
from assay.proposers.prompting.related import leads
from assay.workspace.relevance import by_graph, by_text, ordered, ranked, within
from assay.workspace.symbol_index import SymbolIndex

WAYS = ("Traceback alone", "BM25 alone", "Graph alone", "Both")


async def measure(name: str, folder: Path) -> Counter[str]:
    root, engine, library, found = fetch(name, folder), Engine(), SymbolIndex(), Counter[str]()
    flags = LIMITS | {"python": str(plain_python(folder)), "home": str(folder / f"{name}.home")}
    try:
        for given in json.loads((folder / f"{name}.soundness.json").read_text())["caught"]:
            bug = Bug(**given)
            session = engine.open(root / bug.path, flags=flags)
            text = bug.applied_to(session.snapshot.text(bug.path))
            evidence = await verify(
                Change.of(session.snapshot, {bug.path: text}), Goal(), await session.checks()
            )
            if not evidence.failing:
                continue
            symbols, test = (
                library.of(session.snapshot.with_texts({bug.path: text})),
                evidence.failing[0],
            )
            # The quick rejection leaves out where the test is defined, and a doctest would give the answer away.
            if test.path == bug.path or not (frames := [f for f in test.frames if f.path == test.path]):
                continue
            seeds, words = leads(symbols, [], [replace(test, line=frames[0].line)], "")
            orders = (
                ordered(seeds),
                ordered(by_text(symbols, words)),
                ordered(by_graph(symbols, seeds)),
                ranked(symbols, seeds, words),
            )
            found["Bugs"] += 1
            for way, order in zip(WAYS, orders, strict=True):
                shown = {(piece.path, piece.name) for piece in within(order, ROOMY.related)}
                found[way] += (bug.path, bug.function) in shown
    finally:
        await engine.aclose()
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("projects", nargs="*", default=[*PACKAGES])
    given = parser.parse_args()
    print(f"| Project | Bugs | {' | '.join(WAYS)} |\n|---|{'--:|' * (len(WAYS) + 1)}")
    for name in given.projects:
        found = asyncio.run(measure(name, given.folder.resolve()))
        print(f"| {name} | {' | '.join(str(found[way]) for way in ('Bugs', *WAYS))} |", flush=True)


if __name__ == "__main__":
    main()
