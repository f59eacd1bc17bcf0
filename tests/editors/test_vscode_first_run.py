"""A machine without Assay, and a project that is not trusted. The install is real, and needs the network."""

import json
import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

from editors.code_server import vscode
from editors.programs import ASSAY
from editors.shop import add_module, new_project
from editors.window import Window

pytestmark = pytest.mark.editor

AMBIGUOUS = "import os\n\n\ndef area(width: int, height: int) -> int:\n    return width - height\n"
WEAK_TEST = "from {name} import area\n\n\ndef test_area():\n    assert area(2, 2) == 4\n"


def _telltale(file: Path, marks: Path) -> Path:
    """A program that leaves a mark, and then behaves as Python."""
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(f'#!/bin/sh\ntouch "{marks / file.name}"\nexec "{sys.executable}" "$@"\n')
    file.chmod(0o755)
    return file


def _path_without_assay(folder: Path) -> str:
    """With uv if there is one, since pip takes minutes."""
    folder.mkdir()
    if uv := shutil.which("uv", path=ASSAY.parent):
        (folder / "uv").symlink_to(uv)
    others = [entry for entry in os.get_exec_path() if not shutil.which("assay", path=entry)]
    return os.pathsep.join([str(folder), *others])


def _install(window: Window) -> None:
    offer = window.notification("Assay needs its language server")
    expect(offer).to_be_visible()
    expect(window.status).to_contain_text("stopped")
    window.photograph("offer")
    offer.get_by_role("button", name="Install", exact=True).click()
    expect(window.status).to_contain_text("restricted")
    assert "it is in the extension's private environment" in window.log()


def _trust(window: Window) -> None:
    window.command("Assay: Fix...")
    window.notification("Trust this workspace first").get_by_role("button", name="Manage Trust").click()
    window.page.locator(".workspace-trust-editor").get_by_role("button", name="Trust").first.click()
    question = window.notification("installed in this project's environment")
    expect(question).to_be_attached()
    modal = window.page.locator(".monaco-modal-editor-block")
    if modal.count():  # Newer versions show the page on trust over the window.
        modal.get_by_role("button", name="Close").first.click()
    expect(modal).to_be_hidden()
    window.photograph("project-server")
    question.get_by_role("button", name="Never for This Workspace").click()


def test_from_the_vsix_alone_to_a_fix_without_a_model(tmp_path):
    project, marks = new_project(tmp_path / "project"), tmp_path / "marks"
    marks.mkdir()
    file = add_module(project, "shapes", AMBIGUOUS, WEAK_TEST)
    server, python = (_telltale(project / "venv" / "bin" / name, marks) for name in ("assay", "python"))
    (project / ".vscode").mkdir()
    settings = {"assay.path": str(server), "assay.python": str(python)}
    (project / ".vscode" / "settings.json").write_text(json.dumps(settings))
    path = os.pathsep.join([_path_without_assay(tmp_path / "bin"), "venv/bin"])

    with vscode(
        project,
        tmp_path / "editor",
        machine={"assay.model": "none"},
        environment={"PATH": path},
        trusted=False,
    ) as window:
        window.open(file)
        _install(window)
        expect(window.editor.locator("[class*=squiggly]").first).to_be_attached()
        window.photograph("restricted")
        assert not list(marks.iterdir())

        _trust(window)
        window.open(file)
        window.lens("Assay: fix").click()
        question = window.notification("Assay has a question")
        expect(question.or_(window.picker.filter(has_text="Which is meant?", visible=True))).to_be_visible()
        if question.count():
            question.get_by_role("button", name="Answer").click()
        expect(window.picker).to_contain_text("Which is meant?")
        window.photograph("question")
        assert [mark.name for mark in marks.iterdir()] == ["python"]
        window.editor.locator(".view-line", has_text="return").click(position={"x": 4, "y": 4})
        window.keyboard.press("Control+Home")
        window.type("# Typed meanwhile.\n")
        window.picker.locator(".monaco-list-row").first.click()
        window.review()
        window.press("Accept")
        expect(window.diff).to_be_hidden()
        expect(window.editor).to_contain_text(re.compile(r"return\swidth\s[+*]"))
        window.save()
        assert file.read_text() in {
            "# Typed meanwhile.\n" + AMBIGUOUS.replace(" - ", f" {sign} ") for sign in ("+", "*")
        }

        window.command("Welcome: Open Walkthrough...")
        window.pick("Get started with Assay")
        window.page.get_by_role("button", name="Check the Set-up", exact=True).click()
        expect(window.tab("Assay: set-up")).to_be_visible()
        expect(window.side_page.locator("table")).to_contain_text("1 test in 1 file")
        expect(window.side_page.get_by_role("link", name="Choose a Model")).to_have_count(1)
        window.photograph("walkthrough")
