import pytest

from assay.core.errors import InputError
from assay.ide import Buffer
from assay.lsp.text.notebooks import Notebook, NotebookCell
from lsp.bench import titles
from mock_model import MockModel, fenced

NOTEBOOK = "file:///book.ipynb"


def open_notebook(ide, *texts):
    def notify(_method, params):
        change = {"document": params["textDocument"], "changes": params["contentChanges"]}
        document = {"uri": NOTEBOOK, "version": change["document"]["version"]}
        ide.connection.notify(
            "notebookDocument/didChange",
            {"notebookDocument": document, "change": {"cells": {"textContent": [change]}}},
        )

    cells = [
        Buffer(f"vscode-notebook-cell:/book.ipynb#{n}", None, text, "utf-16", notify)
        for n, text in enumerate(texts)
    ]
    ide.buffers.update({cell.uri: cell for cell in cells})
    listed = [{"kind": 2, "document": cell.uri} for cell in cells]
    opened = {
        "notebookDocument": {
            "uri": NOTEBOOK,
            "notebookType": "jupyter-notebook",
            "version": 0,
            "cells": listed,
        },
        "cellTextDocuments": [
            {"uri": c.uri, "languageId": "python", "version": c.version, "text": c.text} for c in cells
        ],
    }
    ide.connection.notify("notebookDocument/didOpen", opened)
    return cells


async def test_an_import_that_a_later_cell_uses_stays_and_edits_land_in_their_cells(launch, project):
    texts = ("import math\nimport os", "%time 1\ndef area(r):\n    ...", "print(math.pi)")
    with MockModel([fenced("def area(r):\n    return math.pi * r * r")]) as model:
        async with launch(project, settings={"model": "openai:mock"}, environment=model.env) as ide:
            first, second, third = open_notebook(ide, *texts)
            assert await ide.actions(first, only=["source.fixAll"]) == []
            first.select("import math")
            assert (await ide.run("fix", first))["verdict"] == "clean"
            first.select("import os")
            await ide.run("fix", first)
            assert [cell.text for cell in (first, second, third)] == ["import math", *texts[1:]]

            first.move_to_end()
            first.type("\n# é😋")
            second.move_after("def area")
            assert titles(await ide.actions(second)) == ["Assay: generate area"]
            assert (await ide.run("generate", second))["verdict"] == "unproven"
            assert second.text == "%time 1\ndef area(r):\n    return math.pi * r * r"
            assert (first.text, third.text) == ("import math\n# é😋", texts[2])


def test_what_a_magic_command_uses_stays():
    def notebook(text):
        return Notebook(
            ["a", "b"],
            {"a": NotebookCell("a", "import math", 1, True), "b": NotebookCell("b", text, 1, True)},
        )

    assert "\nprint(math.pi)" in notebook("%%time\nprint(math.pi)").joined()
    timed = notebook("%timeit math.sqrt(2)")
    with pytest.raises(InputError, match="removes math"):
        timed.parted(timed.joined().replace("import math\n", ""))
