from lsp.bench import BUGGY, FIXED, RIGHT, TESTS, commit
from mock_model import MockModel


async def test_unsaved_text_is_checked_and_a_finding_carries_its_cure(launch, project):
    (project / "shop.py").write_text(FIXED)
    (project / "test_shop.py").write_text(TESTS)
    commit(project)
    with MockModel([RIGHT]) as model:
        environment = model.env | {"ASSAY_DAEMON": "0"}
        async with launch(project, settings={"model": "openai:mock"}, environment=environment) as ide:
            buffer = ide.open("shop.py")
            assert (await ide.execute("assay.check", {}))["verdict"] == "clean"

            buffer.replace("sum(prices)", "sum(prices[1:])")
            report = await ide.execute("assay.check", {"uri": project.as_uri()})
            (finding,) = [found for found in report["findings"] if found["level"] == "reject"]
            assert (report["verdict"], buffer.text) == ("failed", BUGGY)
            assert (finding["uri"], finding["line"]) == ((project / "test_shop.py").as_uri(), 5)

            assert (await ide.pick({"command": finding["cure"]}))["verdict"] == "verified"
            assert buffer.text == FIXED
