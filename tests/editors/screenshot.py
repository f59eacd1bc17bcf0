"""Takes docs/images/review.png again. Run it with `.ci/editors screenshot`.

There is no model, scripted or real: the edit is whatever repair search finds.
"""

import tempfile
from pathlib import Path

from playwright.sync_api import expect

from editors.code_server import vscode
from editors.programs import ASSAY, REPOSITORY
from editors.shop import add_module, new_project

CODE = '''from collections.abc import Sequence


def page_count(items: int, per_page: int) -> int:
    """How many pages the items fill."""
    return (items + per_page - 1) // per_page


def page(items: Sequence[str], number: int, per_page: int) -> list[str]:
    """The items on one page. The first page is number 1."""
    if number < 1:
        raise ValueError("Pages start at 1.")
    start = number * per_page
    return list(items[start : start + per_page])
'''
TESTS = """import pytest

from paging import page, page_count


def test_page_count():
    assert page_count(7, 3) == 3


def test_first_page():
    assert page("abcdefg", 1, 3) == ["a", "b", "c"]


def test_last_page():
    assert page("abcdefg", 3, 3) == ["g"]


def test_past_the_end():
    assert page("abcdefg", 4, 3) == []


def test_page_zero():
    with pytest.raises(ValueError):
        page("abcdefg", 0, 3)
"""
_PLAIN = {"workbench.activityBar.location": "hidden", "breadcrumbs.enabled": False, "editor.fontSize": 13}


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        project = new_project(Path(name) / "catalogue")
        file = add_module(project, "paging", CODE, TESTS)
        machine = {"assay.path": str(ASSAY), "assay.model": "none"}
        with vscode(project, Path(name) / "editor", machine=machine, user=_PLAIN, size=(1320, 480)) as window:
            window.open(file)
            window.command("View: Close Primary Side Bar")
            window.lens("Assay: fix").click()
            window.review()
            expect(window.side_page.locator("header.verified")).to_be_visible()
            expect(window.side_page.locator("table")).to_contain_text("Repair search")
            expect(window.side_page.locator("table")).to_contain_text("the tests caught")
            expect(window.diff.locator(".line-insert").first).to_be_attached()
            expect(window.status).not_to_contain_text("checking")
            expect(window.page.locator(".notification-list-item")).to_have_count(0)
            window.page.mouse.move(0, 0)
            window.page.screenshot(path=REPOSITORY / "docs" / "images" / "review.png")


if __name__ == "__main__":
    main()
