import sys

import pytest
from lsprotocol import types
from lsprotocol.converters import get_converter

from assay.core.errors import InputError
from assay.core.outcome import FileEdit
from assay.ide import Profile, ServerError
from assay.lsp.client.capabilities import ClientFeatures
from assay.lsp.delivery.workspace_edit import workspace_edit
from assay.lsp.text.documents import Documents
from lsp.bench import BUGGY, FIXED, RIGHT, TESTS, WRONG
from mock_model import MockModel, fenced

shared = pytest.mark.asyncio(loop_scope="session")


def steps(operations, changes, documents):
    capabilities = Profile().capabilities()
    capabilities["workspace"]["workspaceEdit"]["resourceOperations"] = operations
    params = get_converter().structure({"capabilities": capabilities}, types.InitializeParams)
    edit = get_converter().unstructure(workspace_edit(changes, documents, ClientFeatures.of(params)))
    return [step.get("kind") or step["textDocument"]["version"] for step in edit["documentChanges"]]


def test_files_are_renamed_and_deleted_as_the_editor_can_and_never_when_stale(tmp_path):
    old, new, dropped = (tmp_path / name for name in ("old.py", "new.py", "dropped.py"))
    documents = Documents("utf-16", [])
    documents.open(types.TextDocumentItem(dropped.as_uri(), "python", 7, "x = 1\n"))
    changes = [FileEdit(old, BUGGY, None), FileEdit(new, None, FIXED), FileEdit(dropped, "x = 1\n", None)]

    assert steps(["create", "rename", "delete"], changes, documents) == ["rename", None, 7, "delete"]
    assert steps(["create", "delete"], changes, documents) == ["delete", "create", None, 7, "delete"]
    with pytest.raises(InputError, match="cannot delete"):
        steps(["create"], changes, documents)


@pytest.mark.slow
async def test_a_waiting_edit_and_the_last_report_outlive_the_server(launch, project):
    (project / "shop.py").write_text(BUGGY)
    (project / "test_shop.py").write_text(TESTS)
    with MockModel([WRONG, RIGHT]) as model:
        options = {"settings": {"model": "openai:mock"}, "environment": model.env, "extensions": ("review",)}
        async with launch(project, **options) as ide:
            buffer = ide.open("shop.py")
            buffer.move_after("def total")
            trace = {"trace_id": (await ide.run("fix", buffer, apply=False))["trace_id"]}
        async with launch(project, **options) as ide:
            assert "+    return sum(prices) + 1000" in (await ide.request("assay/readReport", {}))["markdown"]
            (run,) = (await ide.request("assay/history", {}))["runs"]
            assert (run["trace_id"], run["verdict"]) == (trace["trace_id"], "verified")

            buffer = ide.open("shop.py")
            assert (await ide.execute("assay.apply", trace))["verdict"] == "verified"
            assert buffer.text == FIXED
            with pytest.raises(ServerError, match="No edit is waiting"):
                await ide.execute("assay.apply", trace)

            with pytest.raises(ServerError) as raised:
                await ide.execute("assay.generate", {"uri": project.as_uri()})
            assert "Name a file" in str(raised.value)
            assert "Name a file" in (await ide.request("assay/readReport", {}))["markdown"]


@shared
@pytest.mark.parametrize(
    ("body", "pinned"), [("sum(prices)", True), ("sum(prices) if len(prices) < 100 else 0", False)]
)
async def test_only_a_pinned_edit_is_applied_without_review(bench, body, pinned):
    bench.script(fenced(f"def total(prices):\n    return {body}"))
    buffer = bench.open()
    trace = {"trace_id": (await bench.ide.run("fix", buffer, apply=False))["trace_id"]}

    report = await bench.ide.execute("assay.apply", trace | {"pinned": True})

    assert (report["applied"], buffer.text != BUGGY) == (pinned, pinned)
    assert {one["uri"] for one in report["strength"]["survivors"]} == (set() if pinned else {buffer.uri})


async def test_the_first_save_does_not_need_the_engine(launch, project):
    (project / "shop.py").write_text('print(f"hello")\n')
    # The engine never finishes loading, and a busy machine must not miss the deadline.
    script = (
        "import assay.lsp, assay.lsp.on_save.safe_fixes as fixes, assay.lsp.sessions as sessions, sys;"
        "assert 'assay.engine' not in sys.modules; fixes._DEADLINE_SECONDS = 60;"
        "sessions.Sessions.service = lambda self: __import__('asyncio').Event().wait(); assay.lsp.serve()"
    )
    async with launch(project, command=(sys.executable, "-P", "-c", script)) as ide:
        await ide.save(ide.open("shop.py"))
    assert (project / "shop.py").read_text() == 'print("hello")\n'


@shared
async def test_the_doctor_names_a_missing_module_first_with_its_command(bench):
    bench.open(tests="import absent_package\n" + TESTS)

    findings = [
        one for one in (await bench.ide.request("assay/doctor"))["findings"] if one["topic"] == "tests"
    ]

    assert "-m pip install absent_package" in findings[0]["cure"]
    assert not any("Add tests" in one["cure"] for one in findings)


@shared
async def test_a_waiting_edit_can_be_changed_and_given_its_missing_tests(bench):
    ide = bench.ide
    buffer = bench.open()
    first = await ide.run("fix", buffer, apply=False)
    bench.script(fenced("def total(prices):\n    return max(sum(prices), 0)"))

    remark = {"uri": bench.root.as_uri(), "prompt": "Never go below zero.", "continues": first["trace_id"]}
    changed = await ide.execute("assay.fix", remark | {"apply": False})
    assert "max(sum(prices), 0)" in changed["files"][0]["new"]
    tested = await ide.execute("assay.addTests", {"trace_id": changed["trace_id"]})

    assert {file["uri"] for file in tested["files"]} == {buffer.uri, bench.test_file.as_uri()}
    assert (await ide.execute("assay.apply", {"trace_id": changed["trace_id"]}))["applied"]


@shared
async def test_a_waiting_edit_is_out_of_date_while_the_code_differs_and_returns_with_it(bench):
    ide, buffer = bench.ide, bench.open()
    trace = {"trace_id": (await ide.run("fix", buffer, apply=False))["trace_id"]}

    async def standing():
        return (await ide.request("assay/waitingEdit", trace))["standing"]

    assert await standing() == "current"
    buffer.replace("name.title()", "name.capitalize()")
    assert await standing() == "outdated"
    buffer.replace("[1:]", "[2:]")
    assert await standing() == "overtaken"
    assert (await ide.execute("assay.apply", trace))["overtaken"]

    buffer.undo()
    buffer.undo()
    assert await standing() == "current"
    assert (await ide.execute("assay.apply", trace))["changed"] == ["shop.py"]
    assert await ide.request("assay/waitingEdit", trace) is None
