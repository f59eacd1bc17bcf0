import asyncio

import pytest

from assay.workspace.allowances import allowance_for
from lsp.bench import BUGGY, FIXED, TESTS

NEEDY = '\n\ndef test_account():\n    import os\n\n    assert total([len(os.environ["SHOP_API_KEY"])])\n'


@pytest.mark.slow
async def test_the_editor_offers_once_to_allow_what_a_test_needs(launch, project, tmp_path, monkeypatch):
    (project / "shop.py").write_text(BUGGY)
    (project / "test_shop.py").write_text(TESTS + NEEDY)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    async with launch(project, environment={"SHOP_API_KEY": "made-up-key"}) as ide:
        questions = []
        ide.choose = lambda question, choices: questions.append(question) or "Allow"
        buffer = ide.open("shop.py")
        first = await ide.execute("assay.verify", {"uri": buffer.uri, "text": FIXED})
        async with asyncio.timeout(30):
            while not allowance_for(project).needs:
                await asyncio.sleep(0.02)
        second = await ide.execute("assay.verify", {"uri": buffer.uri, "text": FIXED})

    assert (first["verdict"], first["needs"]) == ("unproven", ["SHOP_API_KEY"])
    assert (second["verdict"], second["needs"]) == ("verified", [])
    assert len(questions) == 1 and "the variable SHOP_API_KEY" in questions[0]
