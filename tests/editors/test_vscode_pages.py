"""The Check page, reviews and prompts in real VS Code, with two folders in git."""

import json
from dataclasses import dataclass
from pathlib import Path

import pytest
from playwright.sync_api import expect

from editors.code_server import vscode
from editors.programs import ASSAY
from editors.shop import RIGHT, WRONG, add_module, new_project
from editors.window import PATIENCE, Window
from lsp.bench import commit, git
from mock_model import MockModel, Reply, fenced

pytestmark = pytest.mark.editor


@dataclass
class TwoFolders:
    window: Window
    model: MockModel
    replies: list[str | Reply]
    first: Path
    second: Path
    """Each is a module, alone in its repository."""


@pytest.fixture(scope="module")
def _folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("pages")
    files = [add_module(new_project(root / name), f"{name}_shop", RIGHT) for name in ("first", "second")]
    for file in files:
        commit(file.parent)
    workspace = root / "both.code-workspace"
    workspace.write_text(json.dumps({"folders": [{"path": str(file.parent)} for file in files]}))
    replies = [""]
    with MockModel(lambda _: replies[0]) as model:
        machine = {"assay.path": str(ASSAY), "assay.baseUrl": model.url, "assay.model": "openai:mock"}
        machine |= {"assay.onSave": "off", "assay.pyrightDiagnostics": False}
        light = {"workbench.colorTheme": "Light Modern"}
        with vscode(
            workspace, root / "editor", machine=machine, user=light, environment={"ASSAY_SEARCH": "0"}
        ) as window:
            window.page.context.grant_permissions(["clipboard-read", "clipboard-write"])
            yield TwoFolders(window, model, replies, *files)


@pytest.fixture
def folders(_folders, request):
    _folders.replies[0] = fenced(RIGHT)
    _folders.model.prompts.clear()
    yield _folders
    _folders.window.photograph(f"{request.node.name}-end")
    _folders.window.close_everything()
    for file in (_folders.first, _folders.second):
        git(file.parent, "reset", "--hard")
        git(file.parent, "clean", "-fd")


def test_the_check_page_covers_every_folder_and_stays_current(folders):
    window = folders.window
    window.open(folders.first)
    folders.second.write_text(WRONG.replace("sum(prices[1:])", "sum(prices) + 1"))
    window.command("Assay: Check My Changes")
    expect(window.side_page.locator("header.failed")).to_contain_text("second: 2 new problems")
    expect(window.side_page.locator("header")).to_contain_text("first: There is no change")
    window.photograph("check-failed")

    folders.second.write_text(RIGHT + "\n\ndef double(n: int) -> int:\n    return n * 2\n")
    expect(window.side_page.locator("header.unproven")).to_be_visible()
    window.press("second_shop.py:6")
    expect(window.editor.locator('.monaco-editor.focused[data-uri$="second_shop.py"]')).to_be_visible()
    expect(window.side_page.locator("header"), "The link must not cover the page.").to_be_visible()
    window.go_to(1)
    window.type("LIMIT = 3\n\n\n")
    expect(window.side_page.get_by_role("link", name="second_shop.py:9")).to_be_visible()
    window.photograph("check-moved")

    window.save()
    commit(folders.second.parent)
    expect(window.side_page.locator("header.clean")).to_be_visible()


def test_the_bugs_that_one_line_lets_through_share_a_row(folders):
    window = folders.window
    window.open(folders.first)
    folders.first.write_text(
        RIGHT.replace("sum(prices)", "sum(prices) + len(prices) // 3 * 2 + sum(prices) // 7")
    )
    window.command("Assay: Check My Changes")
    rows = window.side_page.locator("li.survivor")
    expect(rows.first.locator("div").nth(1)).to_be_visible()
    expect(rows).to_have_count(1)


def test_failures_and_bars_follow_git(folders):
    window = folders.window
    window.open(folders.first)
    folders.first.write_text(WRONG)
    expect(window.lens("Assay: fix (1 failing test)")).to_be_visible()
    expect(window.page.locator('[id="assay-ls.assay.live"]')).to_contain_text("1 failing")
    window.photograph("failing")
    git(folders.first.parent, "stash")
    expect(window.lens("Assay: fix")).to_be_hidden()
    expect(window.editor.locator(".squiggly-error")).to_have_count(0)


def put_the_review_aside(window: Window) -> None:
    """The evidence opens after the diff and closes after it, which moves the focus."""
    expect(window.tab("Evidence")).to_be_visible()
    window.tab("verified edit").click(button="middle")
    expect(window.page.locator(".editor-group-container")).to_have_count(1)
    expect(window.diff).to_be_hidden()


def test_a_review_is_out_of_date_while_its_code_differs_and_can_be_opened_again(folders):
    window = folders.window
    folders.first.write_text(WRONG)
    window.open(folders.first)
    window.lens("Assay: fix").click()
    window.review()
    put_the_review_aside(window)

    window.open(folders.first)
    window.go_to(3, 12)
    window.type("-")
    window.command("Assay: Review the Waiting Edit")
    expect(window.side_page.locator("header.outdated")).to_contain_text("Undo that")
    window.photograph("overtaken")
    put_the_review_aside(window)
    window.open(folders.first)
    window.keyboard.press("Control+z")

    window.command("Assay: Review the Waiting Edit")
    expect(window.side_page.locator("header.verified")).to_be_visible()
    window.page.get_by_role("button", name="Accept the Edit").dblclick()
    expect(window.diff).to_be_hidden()
    window.save()
    assert folders.first.read_text() == RIGHT
    expect(window.page.locator(".notification-list-item .codicon-error")).to_have_count(0)


def test_a_review_of_several_files_has_the_same_keys_and_buttons(folders):
    window, stub = folders.window, folders.first.with_name("halves.py")
    stub.write_text('def half(n: int) -> int:\n    """Half of it."""\n    raise NotImplementedError\n')
    folders.replies[0] = fenced(
        "def half(n: int) -> int:\n    return n // 2\n\n\ndef test_half():\n    assert half(5) == 2"
    )
    window.open(stub)
    window.command("Assay: Generate...")
    window.answer("Leave empty", "")
    window.review()
    expect(window.tab("Assay edit")).to_be_visible()
    expect(window.page.get_by_role("button", name="Reject the Edit")).to_be_visible()
    window.photograph("several-files")
    window.keyboard.press("Control+Enter")
    expect(window.tab("Assay edit")).to_be_hidden()
    expect(window.editor).to_contain_text("// 2")
    expect(window.tab("test_halves.py")).to_be_visible()


def test_a_prompt_keeps_its_lines_whether_pasted_or_written(folders):
    window, report = folders.window, "It fails:\n  File shop.py, line 3\nValueError: no prices"
    folders.replies[0] = Reply("", hang=True)
    window.open(folders.second)
    window.page.evaluate("text => navigator.clipboard.writeText(text)", report)
    window.command("Assay: Work Anywhere in the Project...")
    window.pick("second")
    window.pick("Fix")
    expect(window.picker.get_by_placeholder("Describe a fault")).to_be_focused()
    expect(window.picker).to_contain_text("anywhere in second")
    window.keyboard.press("Control+v")
    window.picker.get_by_role("button", name="Write Several Lines").click()
    expect(window.page.locator(".statusbar")).to_contain_text("sends this prompt")
    window.keyboard.insert_text("\nOnly on Mondays.")
    window.photograph("several-lines")
    window.keyboard.press("Control+Enter")
    window.until(lambda: folders.model.prompts, "the model's prompt")
    assert f"{report}\nOnly on Mondays." in folders.model.prompts[0]
    window.command("Assay: Cancel")
    assert folders.model.abandoned.wait(PATIENCE)


def test_refine_asks_from_the_light_bulb_too(folders):
    window = folders.window
    window.open(folders.first)
    window.go_to(3, 12)
    expect(window.status).not_to_contain_text("checking")
    window.act("Assay: refine total", window.picker.get_by_placeholder("What should be better?"))


def test_a_waiting_edit_opens_with_one_click_after_a_reload(folders):
    window = folders.window
    folders.second.write_text(WRONG)
    window.open(folders.second)
    window.lens("Assay: fix").click()
    window.review()
    # In a browser, VS Code stores its open editors and an extension's state only every 5 s, or as it closes a window.
    with window.page.expect_event("load"):
        window.command("Developer: Reload Window")
    expect(window.notification("still waiting for review")).to_be_visible()
    expect(window.status).to_contain_text("edit ready")
    window.status.click()
    expect(window.side_page.locator("header.verified")).to_be_visible()
