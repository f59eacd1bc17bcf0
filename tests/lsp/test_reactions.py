import os

from assay.history.journal import Journal
from assay.workspace.config import load_settings
from lsp.bench import BUGGY, RIGHT, TESTS
from mock_model import MockModel


async def test_the_journal_hears_of_an_accept_an_undo_and_a_reject(launch, project):
    (project / "shop.py").write_text(BUGGY)
    (project / "test_shop.py").write_text(TESTS)
    respelled = RIGHT.replace("sum(prices)", "sum( prices )  # All of them.")
    with MockModel([RIGHT, RIGHT, *[respelled] * 5]) as model:
        environment = model.env | {"ASSAY_HOME": os.environ["ASSAY_HOME"]}
        async with launch(project, settings={"model": "openai:mock"}, environment=environment) as ide:
            buffer = ide.open("shop.py")
            buffer.move_after("def total")
            await ide.run("fix", buffer)
            buffer.undo()
            offered = await ide.run("fix", buffer, apply=False)
            assert offered["verdict"] == "verified" and "The user undid an earlier edit" in model.prompts[-1]
            await ide.execute("assay.decline", {"trace_id": offered["trace_id"]})
            assert (await ide.run("fix", buffer))["verdict"] == "failed"
            assert buffer.text == BUGGY
    entries = Journal(load_settings([])[0]).entries(project)
    assert [entry.feedback for entry in entries] == [[], ["rejected"], ["accepted", "undone"]]
