"""A first failure, found by swapping functions in a worker that has the tests loaded."""

import pytest

from assay.core.live import LiveRequest
from assay.engine.live import glance
from assay.engine.live.run import run_tests
from projects import commit

pytestmark = [pytest.mark.cold, pytest.mark.slow]

PROJECT = """
    -- shop.py --
    def total(prices, extra=0):
        return sum(prices) + extra


    def stock():
        return [20, 22]
    -- late.py --
    def double(n):
        return 2 * n
    -- conftest.py --
    import os
    import threading
    import time

    import pytest

    import shop


    @pytest.fixture(scope="session", autouse=True)
    def database():
        time.sleep(0.1)
        SET_UP
        return shop.stock(), os.getpid()
    -- test_shop.py --
    import os

    from shop import total


    def test_total(database):
        assert total(database[0]) == 42, f"set up by this process: {database[1] == os.getpid()}"


    def test_double():
        from late import double

        assert double(2) == 4


    def test_nothing():
        pass
"""


async def load(workspace, set_up="pass"):
    """Returns a function that gives what a glance says of an edit."""
    commit(workspace.write(PROJECT.replace("SET_UP", set_up)).root)
    request = LiveRequest(dict.fromkeys(["shop.py", "late.py"], ""))
    async with workspace.open() as session:
        await run_tests(session, request, lambda _: None)
        loaded = await glance.prepare(session, request, None)

    async def look(path, old, new, go_on=lambda: True):
        text = (workspace.root / path).read_text().replace(old, new)
        async with workspace.open(buffers={path: text}) as session:
            found = await glance.first_failure(session, request, loaded, go_on)
        return found and f"{found.name}: {found.message}"

    return look


async def test_what_a_glance_finds(workspace):
    look = await load(workspace)
    assert "set up by this process: False" in await look("shop.py", "(prices) +", "(prices[1:]) +")
    assert "test_total" in await look("shop.py", "extra=0", "extra=1")
    assert "test_double" in await look("late.py", "2 * n", "3 * n"), "Only a test imports that module."
    assert not await look("shop.py", "(prices) +", "(prices, 0) +")
    assert not await look("shop.py", "(prices) +", "(prices[1:]) +", go_on=lambda: False)

    # The fixture holds the old stock, with which the new `total` would fail.
    old, new = (
        f"(prices){sign}\n\n\ndef stock():\n    return [20, {n}]"
        for sign, n in ((" + extra", 22), (" + 1", 21))
    )
    assert old in (workspace.root / "shop.py").read_text() and not await look("shop.py", old, new)


async def test_a_fixture_that_a_fork_cannot_share_is_set_up_for_each_glance(workspace):
    look = await load(workspace, "threading.Thread(target=time.sleep, args=[60], daemon=True).start()")
    assert "test_total" in await look("shop.py", "(prices) +", "(prices[1:]) +")
    assert "test_total" in await look("shop.py", "[20, 22]", "[20, 23]")


async def test_a_change_that_cannot_be_swapped_is_imported_with_its_likeliest_tests(workspace):
    commit(workspace.write(PROJECT.replace("SET_UP", "pass")).root)
    request, heard = LiveRequest({"shop.py": ""}), []
    async with workspace.open() as session:
        await run_tests(session, request, lambda _: None)
        loaded = await glance.prepare(session, request, None)
    text = (workspace.root / "shop.py").read_text().replace("extra=0", "extra=0, sum=max")
    async with workspace.open(buffers={"shop.py": text}) as session:
        await run_tests(session, request, heard.append, loaded)
    assert [(one.name, one.sources[0].line) for one in heard[0].failures] == [("test_total", 2)]
