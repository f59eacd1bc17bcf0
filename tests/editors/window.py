"""What a person does in a VS Code window, and sees in it."""

import os
import re
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import cycle
from pathlib import Path

from playwright.sync_api import FrameLocator, Locator, Page, expect

PATIENCE = int(os.environ.get("EDITOR_PATIENCE", "150"))
"""Seconds. Only a failure waits this long."""

expect.set_options(timeout=PATIENCE * 1000)


class Window:
    def __init__(self, page: Page, folder: Path) -> None:
        self.page, self.folder, self.keyboard = page, folder, page.keyboard
        self.status = page.locator('[id="assay-ls.assay.status"]')
        self.picker = page.locator(".quick-input-widget")
        self.editor = page.locator(".editor-group-container.active .editor-instance")
        self.diff = page.locator(".monaco-diff-editor")
        self.dialog = page.locator(".monaco-dialog-box")
        # With no GPU, a spinner takes much of a core from the server.
        page.add_style_tag(content="*, *::before { animation: none !important; transition: none !important }")
        expect(page.locator(".explorer-folders-view .monaco-list-row").first).to_be_visible()

    @property
    def side_page(self) -> FrameLocator:
        """The evidence, the report or the set-up: whichever is in front."""
        return self.page.locator("iframe.webview.ready:visible").last.content_frame.frame_locator(
            "#active-frame"
        )

    def tab(self, title: str) -> Locator:
        return self.page.locator(".tabs-container .tab", has_text=title)

    def notification(self, text: str) -> Locator:
        return self.page.locator(".notification-list-item", has_text=text)

    def lens(self, title: str) -> Locator:
        return self.editor.locator(".codelens-decoration a", has_text=title)

    def log(self) -> str:
        return "".join(file.read_text() for file in self.folder.glob("user/logs/**/Assay.log"))

    def until(self, condition: Callable[[], object], what: str) -> None:
        """For what gives no signal of its own, such as a file."""
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < deadline, f"Gave up waiting for {what}."
            self.page.wait_for_timeout(50)

    def pick(self, label: str) -> None:
        self.picker.locator(".monaco-list-row", has_text=label).first.click()

    def answer(self, prompt: str, text: str) -> None:
        """Fill the input box whose prompt or placeholder holds `prompt`."""
        asking = self.picker.get_by_placeholder(prompt).or_(self.picker.get_by_text(prompt))
        expect(asking.first).to_be_visible()
        self.picker.locator(".quick-input-box input").fill(text)
        self.keyboard.press("Enter")

    def _quick_access(self, text: str) -> None:
        box = self.picker.locator(".quick-input-box input")
        expect(box).to_be_hidden()
        self.page.locator(".command-center-center").click()
        box.fill(text)

    def command(self, title: str) -> None:
        self._quick_access(f">{title}")
        self.pick(title)

    def find(self, file: Path) -> None:
        self._quick_access(str(file))
        self.pick(file.name)

    def open(self, file: Path) -> None:
        self.find(file)
        expect(self.editor.locator(f'.monaco-editor.focused[data-uri$="{file.name}"]')).to_be_visible()

    def go_to(self, line: int, column: int = 1) -> None:
        self._quick_access(f":{line}:{column}")
        self.pick(f"line {line}")
        expect(self.page.locator('[id="status.editor.selection"]')).to_contain_text(f"Ln {line},")

    def type(self, text: str) -> None:
        self.keyboard.insert_text(text)
        expect(self.page.locator(".editor-group-container.active .tab.active.dirty")).to_be_visible()

    def save(self) -> None:
        """The buffer must have changes. When this returns, they are on disk."""
        tab = self.page.locator(".editor-group-container.active .tab.active")
        expect(tab).to_have_class(re.compile(r"\bdirty\b"))
        self.keyboard.press("Control+s")
        expect(tab).not_to_have_class(re.compile(r"\bdirty\b"))

    def light_bulb(self, title: str) -> Locator:
        """Open the light bulb's menu, and return its row with that title."""
        bulb = self.editor.locator(".lightBulbWidget:visible, .cgmr[class*=lightbulb]:visible").first
        # VS Code asks for actions only when the cursor moves, and shows none if the editor had no focus then.
        for _ in range(20):
            with suppress(AssertionError):
                expect(bulb).to_be_visible(timeout=3000)
                break
            self.keyboard.press("ArrowRight")
            self.keyboard.press("ArrowLeft")
        bulb.click()
        row = self.page.locator(".action-widget .monaco-list-row", has_text=title)
        expect(row).to_be_visible()
        return row

    def choose(self, row: Locator) -> None:
        """A menu ignores the mouse until it has moved."""
        row.hover(force=True, position={"x": 40, "y": 8})
        row.click(force=True)

    def act(self, title: str, outcome: Locator) -> None:
        """Choose from the light bulb. VS Code forgets a menu's commands if it lists them again while that is open."""
        forgotten = self.notification("Actual command not found")
        for _ in range(3):
            self.choose(self.light_bulb(title))
            expect(outcome.or_(forgotten).filter(visible=True).first).to_be_visible()
            if not forgotten.count():
                return
            self.command("Notifications: Clear All Notifications")
        raise AssertionError(f"VS Code kept forgetting {title}.")

    def review(self) -> None:
        """Wait for an edit and open it. It opens by itself only if it comes at once."""
        offer = self.notification("edit is ready")
        expect(self.diff.or_(offer).first).to_be_visible()
        if offer.count():
            offer.get_by_role("button", name="Review").click()
        expect(self.diff.first).to_be_visible()

    def press(self, button: str) -> None:
        link = self.side_page.get_by_role("link", name=button, exact=True)
        expect(link).to_be_visible()
        # The page is drawn again when strength arrives, which would swallow a click.
        expect(self.side_page.locator("body")).not_to_contain_text("Seeding bugs")
        link.click()

    def type_until(self, condition: Callable[[], object]) -> str:
        """Press keys without a pause, wherever the focus is, until a while after the condition holds."""
        typed, left, deadline = "", 30, time.monotonic() + PATIENCE
        for key in cycle("abcdefghijklmnopqrstuvwxyz"):
            self.keyboard.type(key, delay=30)
            typed += key
            left -= bool(left < 30 or condition())
            if not left:
                break
            assert time.monotonic() < deadline, "Gave up typing."
        return typed

    def close_everything(self) -> None:
        self.keyboard.press("Escape")
        self.command("Notifications: Clear All Notifications")
        while count := self.page.locator(".tabs-container .tab").count():
            self.command("View: Revert and Close Editor")
            self.until(lambda: self.page.locator(".tabs-container .tab").count() < count, "a tab to close")

    def photograph(self, name: str) -> None:
        """Kept beside VS Code's logs, for a person to look through."""
        self.page.screenshot(path=self.folder / "screenshots" / f"{name}.png")
