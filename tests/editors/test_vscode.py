"""The VSIX in real VS Code. Starting one is slow, so the tests share a window, each with its own module."""

import json
import subprocess
import sys
import threading
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

import pytest
from playwright.sync_api import expect

from editors.code_server import vscode
from editors.programs import ASSAY
from editors.shop import RIGHT, WRONG, add_module, new_project
from editors.window import PATIENCE, Window
from mock_model import MockModel, Reply, fenced

pytestmark = pytest.mark.editor

NEEDLESS_F = 'print(f"hello")\n'

_numbers = count()


@dataclass
class Desk:
    shop: Path
    """Its own settings try to choose the model, the endpoint and the server."""
    beside_ruff: Path
    quiet: Path
    """Its `[tool.assay]` turns fixes on save off, and the Python extension names its interpreter."""
    model: MockModel = field(init=False)
    window: Window = field(init=False)
    reply: str | Reply = ""
    gate: threading.Event = field(default_factory=threading.Event)
    """The model thinks until this is set."""

    def think(self, _prompt: str) -> str | Reply:
        self.gate.wait(PATIENCE)
        return self.reply

    def configure(self, **settings: object) -> None:
        """Change the user's settings, and wait until the status bar shows that they have arrived."""
        self.window.open(add_module(self.shop, "blank", "", tests=None))
        model = f"mock-{next(_numbers)}"
        values = {"path": str(ASSAY), "baseUrl": self.model.url, "model": f"openai:{model}"} | settings
        file = self.window.folder / "user" / "Machine" / "settings.json"
        file.write_text(json.dumps({f"assay.{name}": value for name, value in values.items()}))
        expect(self.window.status).to_contain_text(model)


def _folder(path: Path, settings: dict[str, object], table: str = "") -> Path:
    (new_project(path, table) / ".vscode").mkdir()
    (path / ".vscode" / "settings.json").write_text(json.dumps(settings))
    return path


@pytest.fixture(scope="module")
def _desk(tmp_path_factory):
    root = tmp_path_factory.mktemp("vscode")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", root / "chosen"], check=True)
    overreach = {"assay.model": "none", "assay.path": "/nowhere", "assay.applyVerified": True}
    overreach |= {"assay.baseUrl": "not an address", "assay.onSave": "apply"}
    desk = Desk(
        _folder(root / "shop", overreach | {"ruff.enable": False}),
        _folder(root / "beside_ruff", {"editor.codeActionsOnSave": {"source.fixAll": "explicit"}}),
        _folder(
            root / "quiet",
            {"ruff.enable": False, "python.defaultInterpreterPath": str(root / "chosen/bin/python")},
            "[tool.assay]\nfix_on_save = false\n",
        ),
    )
    workspace = root / "all.code-workspace"
    folders = [{"path": str(folder)} for folder in (desk.shop, desk.beside_ruff, desk.quiet)]
    workspace.write_text(json.dumps({"folders": folders, "settings": overreach}))
    with MockModel(desk.think) as desk.model:
        machine = {"assay.path": str(ASSAY), "assay.baseUrl": desk.model.url, "assay.model": "openai:mock"}
        environment = {
            "ASSAY_SEARCH": "0",
            "SCRIPTED_MODEL_URL": desk.model.url,
            "OPENAI_API_KEY": "for-openai",
        }
        with vscode(
            workspace,
            root / "editor",
            machine=machine,
            environment=environment,
            stand_ins=["models", "python", "ruff"],
        ) as desk.window:
            yield desk


@pytest.fixture
def desk(_desk, request):
    _desk.reply = fenced(RIGHT)
    _desk.gate.set()
    for record in (_desk.model.asked, _desk.model.abandoned, _desk.model.prompts):
        record.clear()
    machine = _desk.window.folder / "user" / "Machine" / "settings.json"
    settings = machine.read_text()
    yield _desk
    _desk.gate.set()
    _desk.window.photograph(f"{request.node.name}-end")
    if machine.read_text() != settings:
        _desk.configure()
    _desk.window.close_everything()
    for file in _desk.shop.parent.glob("*/*.py"):
        file.unlink()


@pytest.fixture
def window(desk):
    return desk.window


def ask(window: Window, file: Path, command: str = "Fix", line: int = 3, prompt: str = "") -> None:
    window.open(file)
    window.go_to(line)
    window.command(f"Assay: {command}...")
    window.answer("Leave empty", prompt)


def test_light_bulb_fix_review_accept_and_undo(desk, window):
    file = add_module(desk.shop, "bulb")
    window.open(file)
    expect(window.lens("Assay: fix (1 failing test)")).to_be_visible()
    window.go_to(3, 12)
    expect(window.status).not_to_contain_text("checking")
    window.act("Assay: fix the failure of test_total", window.diff.or_(window.notification("edit is ready")))
    window.review()
    expect(window.side_page.locator("header.verified")).to_contain_text("Verified")
    expect(window.side_page.locator("table")).to_contain_text("test_bulb.py::test_total")
    expect(window.diff).to_contain_text("return sum(prices)")
    expect(window.side_page.locator("table")).to_contain_text("Pinned: the tests caught")
    window.photograph("review")
    assert "for-openai" not in str(desk.model.headers), "A key must not go to another endpoint."

    window.press("Full report")
    expect(window.side_page.locator("pre").first).to_contain_text("+    return sum(prices)")
    window.photograph("report")
    # With two pages open side by side, either may be taken for the one to press.
    window.tab("Assay: report").click(button="middle")
    expect(window.tab("Assay: report")).to_be_hidden()
    window.tab("Evidence").click()
    window.press("Accept")
    expect(window.diff).to_be_hidden()
    window.save()
    assert file.read_text() == RIGHT
    window.photograph("accepted")

    window.keyboard.press("Control+z")
    window.save()
    assert file.read_text() == WRONG


def test_generate_from_a_selection_with_a_prompt(desk, window):
    file = add_module(desk.shop, "stub", WRONG.replace("return sum(prices[1:])", "raise NotImplementedError"))
    window.open(file)
    expect(window.lens("Assay: generate")).to_be_visible()
    window.keyboard.press("Control+a")
    window.editor.get_by_text("prices").first.click(button="right")
    window.page.get_by_role("menuitem", name="Assay").hover()
    item = window.page.get_by_role("menuitem", name="Generate...")
    item.hover()
    window.photograph("context-menu")
    window.keyboard.press("Enter")
    window.answer("What should it do?", "add them <all> up")

    window.review()
    expect(window.side_page.locator("header.verified")).to_be_visible()
    assert "add them <all> up" in desk.model.prompts[0]
    window.page.get_by_role("button", name="Accept the Edit").click()
    expect(window.diff).to_be_hidden()
    window.save()
    assert file.read_text() == RIGHT


def test_an_unproven_edit_is_reviewed_even_where_verified_ones_are_applied(desk, window):
    desk.configure(applyVerified=True)
    proven = add_module(desk.shop, "proven")
    ask(window, proven)
    expect(window.notification("Applied a verified edit to proven.py, not yet saved")).to_be_visible()
    window.photograph("applied-at-once")
    window.save()
    assert proven.read_text() == RIGHT

    code = RIGHT.replace("sum(prices)", "sum(price)")
    untested = add_module(desk.shop, "untested", code, tests=None)
    ask(window, untested)
    window.review()
    expect(window.side_page.locator("header.unproven .gaps")).to_be_visible()
    window.photograph("unproven")
    window.press("Reject")
    expect(window.diff).to_be_hidden()
    window.open(untested)
    window.keyboard.press("Control+End")
    window.type("# kept\n")
    window.save()
    assert untested.read_text() == code + "# kept\n"


def test_saving_applies_safe_fixes_and_prepares_a_verified_one(desk, window):
    file = add_module(desk.shop, "saving", "import os\n\n\n" + WRONG)
    window.open(file)
    expect(window.lens("Assay: fix")).to_be_visible()
    window.keyboard.press("Control+End")
    save_until_fixed(window, file)
    assert file.read_text().startswith("import os\n")

    expect(window.status).to_contain_text("fix ready")
    expect(window.lens("review the verified fix")).to_be_visible()
    window.photograph("fix-ready")
    window.status.click()
    window.review()
    expect(window.side_page.locator("header.verified")).to_be_visible()
    window.keyboard.press("Control+Enter")
    expect(window.diff).to_be_hidden()
    window.save()
    assert RIGHT in file.read_text()


def test_a_slip_that_is_typed_again_is_fixed_again_but_an_undone_fix_is_not(desk, window):
    desk.configure(onSave="apply")
    file = add_module(desk.shop, "twice_over", RIGHT)
    window.open(file)
    for _ in range(2):  # The first fix is not saved, so the second slip brings back exactly its old text.
        window.go_to(3, len("    return sum(prices") + 1)
        window.keyboard.insert_text("[1:]")
        expect(window.editor).to_contain_text("sum(prices[1:])")
        window.keyboard.press("Control+s")
        expect(window.notification("Applied a verified edit")).to_be_visible()
        expect(window.editor).to_contain_text("sum(prices)")
        window.command("Notifications: Clear All Notifications")
    window.save()
    window.keyboard.press("Control+z")
    window.save()
    expect(window.notification("you undid it before")).to_be_visible()
    assert file.read_text() == WRONG


def save_until_fixed(window: Window, file: Path) -> None:
    """The server gives up rather than hold a save, so on a loaded machine it can take several."""
    window.type(NEEDLESS_F)

    def saved_and_fixed() -> bool:
        window.save()
        if 'print("hello")' in file.read_text():
            return True
        window.type("\n")
        return False

    window.until(saved_and_fixed, "a save that ruff's fix was in time for")


def test_beside_ruff_there_is_no_second_squiggle_or_fixer(desk, window):
    file = add_module(desk.beside_ruff, "twice", 'import os\n\ncount: int = "many"\n', tests=None)
    window.open(file)
    expect(window.editor.locator(".squiggly-error")).to_have_count(1)
    window.keyboard.press("Control+End")
    window.type(NEEDLESS_F)
    window.save()
    assert file.read_text().endswith(NEEDLESS_F)
    window.command("Problems: Focus on Problems View")
    problems = window.page.locator(".markers-panel")
    expect(problems).to_contain_text("assay (pyright)")
    expect(problems).not_to_contain_text("assay (ruff)")
    window.photograph("beside-ruff")
    window.command("View: Toggle Panel Visibility")


def test_tool_assay_shows_through_settings_that_the_user_has_not_set(desk, window):
    file = add_module(desk.quiet, "unfixed", "import os\n", tests=None)
    window.open(file)
    expect(window.editor.locator("[class*=squiggly]").first).to_be_attached()
    window.keyboard.press("Control+End")
    window.type(NEEDLESS_F)
    window.save()
    assert file.read_text() == "import os\n" + NEEDLESS_F


def test_cancel_stops_the_model_and_changes_nothing(desk, window):
    desk.reply = Reply(fenced(RIGHT), hang=True)
    file = add_module(desk.shop, "cancelled")
    ask(window, file)
    assert desk.model.asked.wait(PATIENCE)
    expect(window.status).to_contain_text("checking")
    window.photograph("progress")
    window.notification("Assay: fix").get_by_role("button", name="Cancel").click()
    assert desk.model.abandoned.wait(PATIENCE)
    expect(window.status).not_to_contain_text("checking")

    window.go_to(4)
    desk.model.asked.clear()
    desk.model.abandoned.clear()
    window.type("# kept\n")
    window.save()
    assert file.read_text() == WRONG + "# kept\n"

    assert desk.model.asked.wait(PATIENCE), "The save starts a fix in the background."
    window.status.click()
    window.photograph("status-menu")
    window.pick("Cancel")
    assert desk.model.abandoned.wait(PATIENCE)


def test_a_review_waits_for_someone_who_is_typing_and_names_stay_text(desk, window):
    name = "<b>[x](command:assay.accept)</b>"
    tests = (
        "import pytest\n\nfrom {name} import total\n\n\n"
        f"@pytest.mark.parametrize('_', [0], ids=[{name!r}])\n"
        "def test_total(_):\n    assert total([2, 3]) == 5\n"
    )
    file = add_module(desk.shop, "typing_on", tests=tests)
    desk.gate.clear()
    ask(window, file)
    assert desk.model.asked.wait(PATIENCE)
    window.go_to(1)
    window.type("LIMIT = 3\n\n\n")
    desk.gate.set()

    ready = window.notification("A verified edit is ready")
    expect(ready).to_be_visible()
    expect(window.diff).to_be_hidden()
    window.photograph("ready-while-typing")
    ready.get_by_role("button", name="Review").click()
    expect(window.side_page.locator("table")).to_contain_text(name)
    window.press("Accept")
    expect(window.diff).to_be_hidden()
    expect(window.editor).to_contain_text("sum(prices)")
    window.save()
    assert file.read_text() == "LIMIT = 3\n\n\n" + RIGHT


def test_every_key_arrives_where_it_was_typed(desk, window):
    slow = "import time\n\nfrom {name} import total\n\n\ndef test_total():\n    assert total([2, 3]) == 5\n"
    file = add_module(desk.shop, "busy", tests=slow)
    notes, echoed = desk.shop / "notes.txt", desk.shop.parent / "echoed.txt"
    notes.touch()
    ready = window.notification("edit is ready")

    def start_a_run() -> None:
        window.command("Notifications: Clear All Notifications")
        desk.gate.clear()
        desk.model.asked.clear()
        ask(window, file)
        assert desk.model.asked.wait(PATIENCE)

    def type_while_it_ends() -> str:
        desk.gate.set()
        return window.type_until(ready.count)

    start_a_run()
    window.keyboard.press("Control+f")
    box = window.editor.locator(".find-widget .monaco-inputbox .input").first
    expect(box).to_be_focused()
    box.fill("")
    typed = type_while_it_ends()
    expect(box).to_have_value(typed)
    window.editor.locator(".find-widget .codicon-widget-close").click()

    start_a_run()
    window.command("View: Toggle Terminal")
    expect(window.page.locator(".terminal.xterm.focus")).to_be_visible()
    window.keyboard.type(f"cat > {echoed}\n")
    window.until(echoed.exists, "the terminal")
    typed = type_while_it_ends()
    window.keyboard.press("Enter")
    window.until(lambda: echoed.read_text().endswith("\n"), "the typed line")
    assert echoed.read_text() == typed + "\n"
    window.command("Terminal: Kill All Terminals")

    window.command("Assay: Review the Waiting Edit")
    (desk.shop / "test_busy.py").write_text(slow.replace("{name}", "busy") + "    time.sleep(3)\n")
    window.press("Accept")
    expect(window.editor.locator('.monaco-editor.focused[data-uri$="busy.py"]')).to_be_visible()
    window.open(notes)
    typed = window.type_until(window.page.locator(".tab.dirty", has_text="busy.py").count)
    window.save()
    assert notes.read_text() == typed
    window.open(file)
    window.save()
    assert file.read_text() == RIGHT

    window.status.click()
    expect(window.side_page.locator("header.outdated"), "The first run's edit still waits.").to_be_visible()
    window.press("Reject")


def test_keys_that_follow_accept_reach_the_file_and_the_old_offer_says_that_it_is_settled(desk, window):
    file = add_module(desk.shop, "hasty", "# \n" + WRONG)
    desk.gate.clear()
    ask(window, file, line=4)
    assert desk.model.asked.wait(PATIENCE)
    window.go_to(1, 3)
    window.type("Then ")
    desk.gate.set()
    offer = window.notification("edit is ready")
    expect(offer).to_be_visible()
    window.command("Assay: Review the Waiting Edit")
    window.press("Accept")
    window.page.wait_for_selector('.monaco-editor.focused[data-uri^="vscode-remote"][data-uri$="hasty.py"]')
    typed = window.type_until(lambda: not window.diff.count())
    expect(window.editor).to_contain_text("sum(prices)")
    window.save()
    assert file.read_text() == f"# Then {typed}\n{RIGHT}"

    window.command("Notifications: Show Notifications")
    offer.last.get_by_role("button", name="Review").click()
    expect(window.notification("already accepted or rejected").first).to_be_attached()


def test_a_remark_that_changes_nothing_is_said_to(desk, window):
    ask(window, add_module(desk.shop, "stubborn"))
    window.review()
    window.command("Assay: Change This Edit...")
    window.answer("What should be different?", "use a loop")
    expect(window.notification("the same edit again")).to_be_visible()
    window.review()
    window.press("Reject")
    expect(window.diff).to_be_hidden()


def test_missing_tests_that_cannot_be_written_get_the_true_reason(desk, window):
    code = "import random\n\n\ndef total(prices):\n    return len(prices) + random.random()\n"
    tests = "from {name} import total\n\n\ndef test_total():\n    total([2, 3])\n"
    desk.reply = "I cannot."
    window.open(add_module(desk.shop, "chancy", code, tests))
    window.go_to(5)
    window.command("Assay: Add the Missing Tests")
    expect(window.notification("Nothing was changed")).to_be_visible()
    expect(window.notification("read-only")).to_have_count(0)


def test_a_failures_values_are_in_view_however_long_its_message(desk, window):
    code = "def total(prices):\n    count = len(prices)\n    raise ValueError('no good ' * (30 + count))\n"
    window.open(add_module(desk.shop, "wordy", code))
    in_view = """() => [...document.querySelectorAll("[class*=TextEditorDecorationType]")].some(
        (node) => getComputedStyle(node, "::after").content.includes("count = ")
            && node.getBoundingClientRect().right <= innerWidth)"""
    window.until(lambda: window.page.evaluate(in_view), "the values at the end of the line")
    window.photograph("long-failure")


def test_the_target_is_fixed_and_named_when_the_box_opens(desk, window):
    desk.reply = Reply("", hang=True)
    window.open(add_module(desk.shop, "pair", RIGHT + "\n\ndef other():\n    return 1\n"))
    window.go_to(3)
    window.command("Assay: Refine...")
    expect(window.picker).to_contain_text("refine total (pair.py:3)")
    window.editor.locator(".view-line", has_text="return 1").click()
    window.picker.locator(".quick-input-box input").click()
    window.answer("Leave empty", "shorter")
    assert desk.model.asked.wait(PATIENCE)
    window.command("Assay: Cancel")
    assert desk.model.abandoned.wait(PATIENCE)

    window.command("Assay: Show the History")
    expect(window.picker.locator(".monaco-list-row").first).to_contain_text("refine pair.py::total")
    window.photograph("history")
    window.keyboard.press("Enter")
    expect(window.side_page.locator("h1")).to_contain_text("pair.py::total")


def test_a_cure_is_a_button_and_not_a_command_of_the_terminal(desk, window):
    desk.reply = Reply("Wrong key", status=401)
    ask(window, add_module(desk.shop, "locked_out"))
    refusal = window.notification("Choose the model again")
    expect(refusal.get_by_role("button", name="Choose a Model")).to_be_visible()
    expect(refusal).not_to_contain_text("OPENAI_API_KEY")


def test_a_project_cannot_put_a_link_in_a_notification(desk, window):
    project = new_project(desk.shop / "nested", '[tool.assay]\n"[Press](command:assay.restart)" = 1\n')
    window.open(add_module(project, "linked", RIGHT, tests=None))
    warning = window.notification("command:assay.restart")
    expect(warning).to_be_visible()
    expect(warning.locator(".notification-list-item-message a")).to_have_count(0)


def test_explain_a_failure_from_its_lens(desk, window):
    desk.reply = "The slice drops the **first** price."
    window.open(add_module(desk.shop, "explained"))
    window.lens("Explain").click()
    expect(window.side_page.locator("body")).to_contain_text("test_total")


def test_generated_tests_arrive_as_a_new_file(desk, window):
    desk.reply = fenced("from bare import total\n\n\ndef test_total():\n    assert total([2, 3]) == 5")
    window.open(add_module(desk.shop, "bare", RIGHT, tests=None))
    window.go_to(3)
    window.command("Assay: Generate Tests")
    window.review()
    expect(window.tab("new file")).to_be_visible()
    window.photograph("new-file")
    window.page.get_by_role("button", name="Accept the Edit").click()
    expect(window.diff).to_be_hidden()
    window.notification("Applied the edit").get_by_role("button", name="Open").click()
    expect(window.editor).to_contain_text("def test_total")
    window.keyboard.press("Control+s")
    window.until(
        lambda: any("total([2, 3]) == 5" in file.read_text() for file in desk.shop.rglob("test_bare.py")),
        "the new test file",
    )


def test_a_fix_in_a_notebook_cell(desk, window):
    sources = ["import math", RIGHT.replace("sum(prices)", "sum(price)")]
    blank = {"cell_type": "code", "metadata": {}, "outputs": [], "execution_count": None}
    notebook = {"nbformat": 4, "nbformat_minor": 2, "metadata": {"language_info": {"name": "python"}}}
    file = desk.shop / "notes.ipynb"
    file.write_text(json.dumps(notebook | {"cells": [blank | {"source": source} for source in sources]}))
    window.find(file)
    window.page.locator(".notebookOverlay .view-line", has_text="return").click()
    window.command("Assay: Fix...")
    window.answer("Leave empty", "")
    window.review()
    window.press("Accept Unproven")
    expect(window.diff).to_be_hidden()
    window.save()
    assert ["".join(cell["source"]) for cell in json.loads(file.read_text())["cells"]] == [
        "import math",
        RIGHT,
    ]


def test_the_set_up_shows_each_folder_with_its_own_interpreter(desk, window):
    add_module(desk.shop, "counted")
    window.command("Assay: Check the Set-up")
    tables = window.side_page.locator("table")
    expect(tables.nth(0)).to_contain_text("2 tests in 1 file")
    expect(tables.nth(0)).not_to_contain_text("chosen/bin/python")
    expect(tables.nth(2)).to_contain_text("chosen/bin/python")


def test_a_model_from_vscode_lm(desk, window):
    file = add_module(desk.shop, "borrowed")
    window.open(file)
    window.command("Assay: Choose a Model...")
    expect(window.picker).to_contain_text("The editor's own")
    window.photograph("choose-a-model")
    window.pick("The editor's own")
    window.pick("Scripted Chat")
    expect(window.status).to_contain_text("Scripted Chat")

    window.lens("Assay: fix").click()
    allow = window.dialog.get_by_role("button", name="Allow")
    expect(allow.or_(window.diff).or_(window.notification("edit is ready"))).to_be_visible()
    if allow.is_visible():
        allow.click()
    window.review()
    window.press("Accept")
    expect(window.diff).to_be_hidden()
    window.save()
    assert file.read_text() == RIGHT
    assert desk.model.bodies[-1]["model"] == "through-vscode-lm"


def test_a_key_goes_to_its_server_and_into_no_file(desk, window):
    file = add_module(desk.shop, "keyed")
    window.open(file)
    window.command("Assay: Choose a Model...")
    window.pick("Another server")
    window.answer("The server's address", desk.model.url)
    window.answer("The model's name", "locked")
    window.answer("The API key", "sesame-1234")
    expect(window.status).to_contain_text("locked")
    ask(window, file)
    window.review()
    assert desk.model.headers[-1]["authorization"] == "Bearer sesame-1234"
    written = [*window.folder.glob("user/*/settings.json"), *window.folder.glob("user/logs/**/*.log")]
    assert not [path for path in written if "sesame-1234" in path.read_text()]
