"""Whole projects in one text, and short ways to put them through the engine."""

import os
import subprocess
import sys
import textwrap
from contextlib import suppress
from pathlib import Path

import psutil

import warm_cli
from assay.core.task import Request
from assay.engine.actions.check import check
from assay.engine.actions.edit import edit
from assay.engine.actions.explain import explain
from assay.engine.actions.rebase import rebase
from assay.engine.actions.strengthen import strengthen
from assay.engine.actions.strengthen_edit import add_missing_tests, measure_strength
from assay.engine.actions.verify import verify
from assay.engine.actions.write_tests import write_tests
from assay.engine.session import Session
from assay.evals.txtar import split_archive
from assay.testing.mapping import build_map


def write(root: Path, text: str) -> Path:
    """Each `-- path --` line starts a file."""
    _, files = split_archive(textwrap.dedent(text))
    for name, content in files:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content.encode())
    return root


def contents(root: Path) -> dict[str, bytes]:
    return {str(path.relative_to(root)): path.read_bytes() for path in root.rglob("*") if path.is_file()}


def git(root: Path, *arguments: str) -> str:
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    return subprocess.run(
        ["git", *identity, *arguments], cwd=root, check=True, capture_output=True, text=True
    ).stdout


def commit(root: Path) -> None:
    git(root, "init", "-q")
    git(root, "add", "-A")
    git(root, "commit", "-qm", "Start")


def cli(*arguments, cwd, env=None, stdin=None):
    # Other variables, such as the locale, may be read as Python starts.
    warm = all(name.startswith(("ASSAY_", "OPENAI_")) for name in env or ())
    return subprocess.run(
        warm_cli.command(*arguments) if warm else [sys.executable, "-m", "assay", *map(str, arguments)],
        cwd=cwd,
        env=os.environ | (env or {}),
        input=stdin,
        capture_output=True,
        text=True,
        check=False,
    )


def children(word):
    """This process's descendants with a word in their command. Any of them may end while it is looked at."""
    ours = {child.pid for child in psutil.Process().children(recursive=True)}
    found = (process for process in psutil.process_iter(["cmdline"]) if process.pid in ours)
    return [process for process in found if word in " ".join(process.info["cmdline"] or ())]


def is_alive(process):
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


class Actions(Session):
    """A session with the engine's actions as its methods."""

    run = edit
    check = check
    verify = verify
    rebase = rebase
    explain = explain
    write_tests = write_tests
    strengthen = strengthen
    measure_strength = measure_strength
    add_missing_tests = add_missing_tests


class Workspace:
    """A project on disk with a warm engine beside it."""

    def __init__(self, root, engine, flags):
        self.root, self.engine, self.flags = root, engine, flags

    def write(self, text):
        write(self.root, text)
        return self

    def open(self, path=None, buffers=None, **flags):
        buffers = {self.root / name: text for name, text in (buffers or {}).items()}
        file = path and self.root / path
        session = self.engine.open(file, folder=self.root, buffers=buffers, flags=self.flags | flags)
        return Actions(**vars(session))

    async def verify(self, path, old, new, **flags):
        """The report on replacing `old` with `new` in a file."""
        text = (self.root / path).read_bytes().decode()
        assert old in text
        outcome = await self.open(path, **flags).verify({self.root / path: text.replace(old, new)})
        return outcome.report

    async def verify_all(self, edits, **flags):
        """The report on several edits, each as (path, old, new). With no old text, the file is new."""
        texts = {}
        for path, old, new in edits:
            file = self.root / path
            text = (texts.get(file) or file.read_bytes().decode()) if old else ""
            assert old in text
            texts[file] = text.replace(old, new, 1)
        return (await self.open(**flags).verify(texts)).report

    async def run(self, action, target=None, prompt="", lines=None, buffers=None, answer=None, **flags):
        path, _, function = (target or "").partition("::")
        request = Request(action, function or None, lines, prompt, answer)
        return await self.open(path or None, buffers, **flags).run(request)

    async def build_map(self, ask=None):
        session = self.open()
        return await build_map((await session.checks()).tester, session.snapshot, ask)
