"""Tools that read git. They see the saved files, and never change the index."""

import asyncio
import re

from pydantic import BaseModel, Field

from assay.core.errors import InputError
from assay.tools.checking import FileInput
from assay.tools.context import Input, ToolContext, clipped
from assay.workspace.git import read_git

_MOST_LINES, _MOST_FILES = 200, 500


async def _git(context: ToolContext, *arguments: str) -> str:
    return await asyncio.to_thread(read_git, context.root, *arguments)


class NoInput(Input):
    pass


class Status(BaseModel):
    branch: str
    files: dict[str, str] = Field(description="Each changed path, with its two-letter code from git status.")
    edited: list[str] = Field(description="Changed in the private view.")


async def git_status(context: ToolContext, given: NoInput) -> Status:
    """Show the branch, and the files that are changed, staged or untracked."""
    head, *entries = (await _git(context, "status", "--porcelain", "-zb", "--no-renames")).split("\0")
    files = {
        entry[3:]: entry[:2] for entry in entries[:_MOST_FILES] if entry and not context.hides(entry[3:])
    }
    return Status(branch=head[3:].partition("...")[0], files=files, edited=sorted(context.draft.texts))


class _Within(Input):
    path: str = Field(".", description="A file or folder.")


class DiffInput(_Within):
    revision: str = Field("HEAD", pattern=r"^\w[\w./~^@{}-]*$")


class Diff(BaseModel):
    diff: str


async def git_diff(context: ToolContext, given: DiffInput) -> Diff:
    """Show how the saved files differ from a commit."""
    # Unlike `git diff`, this never rewrites the index.
    compare = "diff-index", "--no-ext-diff", "--no-textconv", given.revision
    names = (await _git(context, *compare, "--name-only", "-z", "--", context.path(given.path))).split("\0")
    shown = [name for name in names if name and not context.hides(name)][:_MOST_FILES]
    text = await _git(context, *compare, "-p", "--", *shown) if shown else ""
    return Diff(diff=clipped(context.tester.redactor.redact(text)))


class LogInput(_Within):
    count: int = Field(10, ge=1, le=100)


class Commit(BaseModel):
    commit: str
    date: str
    subject: str


class Log(BaseModel):
    commits: list[Commit]


async def git_log(context: ToolContext, given: LogInput) -> Log:
    """List the latest commits."""
    form = "--no-show-signature", "-z", "--format=%h %as %s"
    rows = (await _git(context, "log", *form, f"-{given.count}", "--", context.path(given.path))).split("\0")
    parts = (row.split(" ", 2) for row in rows if row)
    return Log(commits=[Commit(commit=commit, date=date, subject=subject) for commit, date, subject in parts])


class BlameInput(FileInput):
    start: int = Field(1, ge=1)
    end: int | None = Field(None, ge=1)


class Blamed(BaseModel):
    line: int
    commit: str | None = Field(description="Null if it is not committed.")
    subject: str
    text: str


class Blame(BaseModel):
    lines: list[Blamed]


async def git_blame(context: ToolContext, given: BlameInput) -> Blame:
    """Show which commit last changed each line."""
    last = min(given.end or given.start + _MOST_LINES, given.start + _MOST_LINES - 1)
    if last < given.start:
        raise InputError("`end` comes before `start`.")
    span = f"-L{given.start},{last}"
    said = await _git(
        context, "blame", "--line-porcelain", "--no-textconv", span, "--", context.path(given.path)
    )
    found = re.findall(
        r"(?m)^([0-9a-f]{40,}) \d+ (\d+).*\n(?:[^\t].*\n)*?summary (.*)\n(?:[^\t].*\n)*\t(.*)", said
    )
    return Blame(
        lines=[
            Blamed(
                line=int(line), commit=commit[:7] if commit.strip("0") else None, subject=subject, text=text
            )
            for commit, line, subject, text in found
        ]
    )
