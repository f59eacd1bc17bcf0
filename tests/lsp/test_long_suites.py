import asyncio
import os

import pytest

from assay.ide.connection import ServerError
from lsp.bench import BUGGY, FIXED, RIGHT, TESTS, at_rest, commit, failures
from mock_model import MockModel, Reply

SLOW = """

def test_slow():
    import os
    import time

    while not os.path.exists({signal!r}):
        time.sleep(0.02)
    assert total([]) == 0
"""


@pytest.mark.slow
async def test_an_edit_that_the_budget_cut_short_can_have_the_rest_run(launch, project, tmp_path):
    (signals := tmp_path / "signals").mkdir()
    path = {"PATH": f"{os.environ['PATH']}{os.pathsep}{signals}"}  # A sandbox shows the folders on PATH.
    (project / "shop.py").write_text(BUGGY)
    (project / "test_shop.py").write_text(TESTS + SLOW.format(signal=str(signals / "go")))
    with MockModel([RIGHT]) as model:
        async with launch(
            project, settings={"model": "openai:mock", "test_budget": 6}, environment=model.env | path
        ) as ide:
            ide.choose = lambda *_: (signals / "go").touch() or "Run the rest"
            buffer = ide.open("shop.py")
            buffer.move_after("def total")
            cut = await ide.run("fix", buffer, apply=False)
            assert (cut["verdict"], cut["unfinished"]) == ("unproven", 1)
            whole = await ide.report(cut["trace_id"])
            passing = whole["tests"]["passed"] + whole["tests"]["reused"]
            assert (whole["verdict"], passing, whole["model_calls"]) == ("verified", 3, 1)
            await ide.execute("assay.apply", {"trace_id": cut["trace_id"]})
            assert buffer.text == FIXED


async def test_a_suite_too_large_to_load_is_mapped_in_the_background(launch, project):
    (project / "shop.py").write_text(FIXED)
    for number in range(21):
        (project / f"test_{number}.py").write_text(
            TESTS if number == 0 else f"#{'.' * 60_000}\ndef test_other():\n    assert 1\n"
        )
    async with launch(project, settings={"test_diagnostics": True, "test_budget": 20}) as ide:
        buffer = ide.open("shop.py")
        logged = ide.received["window/logMessage"]
        await ide.until(lambda: any("is up to date" in entry["message"] for entry in logged))
        report = await ide.execute(
            "assay.verify", {"uri": buffer.uri, "text": FIXED.replace("(prices)\n", "(prices, 0)\n")}
        )
        assert (report["verdict"], report["selection"]) == ("verified", "by the test map")


async def test_too_many_requests_at_once_are_refused(launch, project):
    (project / "shop.py").write_text(BUGGY)
    with MockModel([Reply(hang=True)]) as model:
        async with launch(project, settings={"model": "openai:mock"}, environment=model.env) as ide:
            buffer = ide.open("shop.py")
            await asyncio.gather(*(ide.run("refine", buffer, prompt="tidy", wait=False) for _ in range(32)))
            with pytest.raises(ServerError, match="already working on 32"):
                await ide.run("refine", buffer, prompt="tidy")


@pytest.fixture
def long_suite(project):
    """Its slow test comes first, so that in the suite's own order nothing would show for a while."""
    (project / "shop.py").write_text(FIXED)
    slow = "def test_slow():\n    time.sleep(5.1)\n    assert total([1, 2, 3, 4]) == 10\n"
    (project / "test_a_slow.py").write_text(f"import time\n\nfrom shop import total\n\n\n{slow}")
    (project / "test_shop.py").write_text(TESTS)
    commit(project)
    return project


@pytest.mark.slow
@pytest.mark.parametrize(
    "slip",
    [("sum(prices)", "sum(prices[1:])"), ("def total(prices)", "def total(prices, sum=max)")],
    ids=["in a body", "in a signature"],
)
async def test_the_likeliest_tests_come_first_and_an_undo_needs_no_run(launch, long_suite, slip):
    async with launch(long_suite, settings={"test_diagnostics": True}, extensions=("status", "marks")) as ide:
        buffer, states = ide.open("shop.py"), ide.received["assay/status"]
        await at_rest(ide)

        buffer.replace(*slip)
        shown = await ide.diagnostic(buffer, "test-failed")
        assert shown["message"].startswith("test_total fails: assert 22 == 42")
        await ide.until(lambda: states[-1].get("left"))

        ide.open("test_shop.py")
        buffer.undo()
        await ide.until(lambda: not any(map(failures, ide.buffers.values())))
        assert "test_slow" not in str(ide.received["textDocument/publishDiagnostics"])


@pytest.mark.slow
async def test_a_slip_that_only_a_slow_test_catches_shows_without_a_save(launch, long_suite):
    async with launch(long_suite, settings={"test_diagnostics": True}, extensions=("status", "marks")) as ide:
        buffer = ide.open("shop.py")
        await at_rest(ide)

        buffer.replace("sum(prices)", "sum(prices[:3])")

        await ide.until(lambda: ide.marks(buffer) == {3: "passed"})
        assert (await ide.diagnostic(buffer, "test-failed"))["message"].startswith("test_slow fails")
        await at_rest(ide)
        assert (ide.marks(buffer), ide.received["assay/status"][-1]["failing"]) == ({3: "failed"}, 1)


@pytest.mark.slow
async def test_a_test_that_needs_an_earlier_one_is_never_shown_to_fail_out_of_its_turn(launch, long_suite):
    leaning = "def test_fills():\n    time.sleep(0.1)\n    CART.append(3)\n\n\n"
    leaning += "def test_total_of_the_cart():\n    assert total(CART) == 3\n"
    (long_suite / "test_shop.py").write_text(
        f"import time\n\nfrom shop import total\n\nCART = []\n\n\n{leaning}"
    )
    async with launch(long_suite, settings={"test_diagnostics": True}, extensions=("status", "marks")) as ide:
        buffer = ide.open("shop.py")
        await at_rest(ide)

        buffer.replace("sum(prices)", "sum(prices, 0)")

        await ide.until(lambda: ide.marks(buffer) == {3: "passed"})
        await at_rest(ide)
        assert "test-failed" not in str(ide.received["textDocument/publishDiagnostics"])
