"""The tests that are most like a request, and the code that they run.

A request is in the words of behaviour, as tests are, and the code often is not. So the code that such tests run, and
that tests of other matters do not, is likely to be what the request is about.
"""

import asyncio
from collections.abc import Sequence

from assay.core.snapshot import Snapshot
from assay.execution.suite import Plan, Suite, TestCase, Watched
from assay.testing.fault_localization import LikeTests
from assay.testing.tester import Tester
from assay.workspace.relevance import tests_like
from assay.workspace.symbol_index import Symbols

_MOST_LIKE, _MOST_UNLIKE = 4, 4
_UNLIKE_SECONDS = 1.0


async def run_like_tests(tester: Tester, snapshot: Snapshot, symbols: Symbols, prompt: str) -> LikeTests:
    ranked = await asyncio.to_thread(tests_like, symbols, prompt)
    if not (like := [(test.path, test.name) for test in ranked[:_MOST_LIKE]]):
        return LikeTests()
    files = {path for path, _ in like}
    others = [path for path in symbols.files if snapshot.is_test(path) and path not in files]
    others = [path for path in others if any(name.startswith("test") for name in symbols.files[path].defines)]
    unlike = set(others[:: len(others) // _MOST_UNLIKE + 1])
    watch = {path: Watched() for path in snapshot.python_files() if not snapshot.is_test(path)}

    def choose(cases: Sequence[TestCase]) -> Plan:
        # One case stands for a parametrized test, and one test for a file of another matter.
        ours = {case.id.function: case.id for case in cases if case.id.function in like}
        theirs = {case.id.path: case.id for case in cases if case.id.path in unlike}
        return Plan([*ours.values()], [*theirs.values()], _UNLIKE_SECONDS, watch, watches_migrating=False)

    run = await tester.run(snapshot, Suite(frozenset(files | unlike), watched=frozenset(watch)), choose)
    passed = run.having("passed")
    return LikeTests([t for t in passed if t.path in files], [t for t in passed if t.path in unlike])
