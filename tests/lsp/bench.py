"""A small project with one bug, and an editor and a scripted model to work on it."""

import asyncio
import subprocess
from dataclasses import dataclass
from pathlib import Path

from assay.ide import Buffer, Ide
from mock_model import MockModel, fenced

BUGGY = '''\
def total(prices):
    """Add up the prices."""
    return sum(prices[1:])


def label(name):
    return name.title()
'''
FIXED = BUGGY.replace("prices[1:]", "prices")
TESTS = """\
from shop import label, total


def test_total():
    assert total([20, 22]) == 42


def test_label():
    assert label("tea") == "Tea"
"""
RIGHT = fenced("def total(prices):\n    return sum(prices)")
WRONG = fenced("def total(prices):\n    return sum(prices) + 1000")

QUIET = {"pyright_diagnostics": False, "test_diagnostics": False, "on_save": "off"}
"""Settings under which the server does nothing slow unasked."""


@dataclass
class Bench:
    ide: Ide
    model: MockModel
    replies: list
    root: Path

    def script(self, *replies) -> None:
        """Each is a reply or a function of the prompt. The last one repeats."""
        self.replies[:] = replies

    def open(self, code: str = BUGGY, tests: str = TESTS, at: str = "def total") -> Buffer:
        (self.root / "shop.py").write_bytes(code.encode())
        self.test_file.write_text(tests)
        buffer = self.ide.open("shop.py")
        buffer.move_after(at)
        return buffer

    @property
    def test_file(self) -> Path:
        return self.root / "test_shop.py"

    async def asked(self) -> None:
        """Wait until the model has a request."""
        await signalled(self.model.asked)

    async def status(self, state: str) -> dict:
        """Wait until the status bar shows this state."""
        sent = self.ide.received["assay/status"]
        return await self.ide.until(lambda: sent and sent[-1]["state"] == state and sent[-1])

    async def finish_background(self) -> None:
        await at_rest(self.ide)


async def caught_up(ide: Ide) -> None:
    """A request is answered only after the notifications before it were handled."""
    await ide.request("textDocument/codeLens", {"textDocument": {"uri": "untitled:none"}})


async def at_rest(ide: Ide) -> None:
    await caught_up(ide)
    sent = ide.received["assay/status"]
    await ide.until(lambda: not sent or sent[-1]["state"] != "checking")


def failures(buffer: Buffer) -> list[dict]:
    return [found for found in buffer.diagnostics if found["code"] == "test-failed"]


def git(project: Path, *arguments: str, check: bool = True) -> None:
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    subprocess.run(["git", *identity, *arguments], cwd=project, check=check, capture_output=True)


def commit(project: Path) -> None:
    for arguments in (["init", "-qb", "main"], ["add", "-A"], ["commit", "--allow-empty", "-qm", "Work"]):
        git(project, *arguments)


async def signalled(event) -> None:
    assert await asyncio.to_thread(event.wait, 120)


def titles(offers: list[dict]) -> list[str]:
    return [offer["command"]["title"] for offer in offers if "command" in offer]
