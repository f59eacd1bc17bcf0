"""The hooks of pre-commit or prek that run other tools than Assay's checkers, on the files of the change."""

import asyncio
import os
import re
import shlex
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from assay.checkers.discovery import is_left_out
from assay.checkers.hook_stores import LOCAL, find_clone
from assay.checkers.hooks import Hook, read_hooks
from assay.checkers.invocations import checker_of, plain_commands
from assay.checkers.programs import Program, script_folders
from assay.checks.context import CheckContext
from assay.checks.steps.linters import summarise
from assay.checks.steps.rules import as_dropped, judge_command
from assay.checks.steps.running import CommandOutcome, missing_tool, names_files, run_command
from assay.core.change import Change
from assay.core.finding import Finding, note
from assay.core.goal import Goal
from assay.core.snapshot import Snapshot
from assay.core.text import split_lines
from assay.core.wording import listed
from assay.workspace.import_index import source_of
from assay.workspace.steps.files import ProjectFiles
from assay.workspace.steps.kinds import kind_of, tool_words
from assay.workspace.steps.overlap import includes
from assay.workspace.steps.plan import ProjectStep, Steps
from assay.workspace.steps.runners import read_test_command
from assay.workspace.steps.task import Command

_IN_PROCESS = ("pygrep", "fail")
_MOST_FILES = 200
"""On one command line."""


@dataclass(frozen=True)
class Installed:
    hook: Hook
    words: tuple[str, ...]
    programs: tuple[Path, ...] = ()
    """The folders of its own environment."""
    places: tuple[str, ...] = ()
    """What a sandbox must show for it."""


def other_hooks(snapshot: Snapshot, steps: Steps, context: CheckContext) -> list[Hook]:
    """Without those of the checkers, those whose task or tests run anyway, and Assay's own."""
    files, setting = ProjectFiles(snapshot, ""), context.checkers.setting(snapshot)

    origins = {step.origin for step in (steps.warm_step, *steps.as_written) if step}
    origins |= {origin for _, origin in steps.checkers}

    def is_covered(hook: Hook) -> bool:
        if hook.language in _IN_PROCESS or not hook.entry:
            return hook.id.startswith("assay")
        if shlex.join(hook.words) in origins:
            return True
        commands = plain_commands(Command(hook.words), files)
        if any(tool_words(command)[0] == "assay" for command in commands):
            return True
        return all(kind_of(command) == "runner" and runs_anyway(command) for command in commands)

    def runs_anyway(command: Command) -> bool:
        reading = read_test_command(command, files)
        is_part = not reading.obstacle and includes(steps.warm, reading.command, files)
        return is_part or bool(context.settings.test_command)

    hooks = (hook for hook in read_hooks(snapshot, steps.hook_stages) if not is_left_out(setting, hook.id))
    return [hook for hook in hooks if not (checker_of(hook, files) or is_covered(hook))]


def find_installed(hook: Hook, snapshot: Snapshot, context: CheckContext) -> Installed | None:
    if hook.language in _IN_PROCESS:
        return Installed(hook, (hook.id,))
    if not hook.entry or hook.language.startswith("docker"):
        return None
    words, clone = (
        hook.words,
        None if hook.repository == LOCAL else find_clone(hook.repository, hook.revision),
    )
    if hook.language.endswith("script"):
        script = str(clone / words[0]) if clone else f"./{words[0]}"
        return Installed(hook, (script, *words[1:]), places=(str(clone),) if clone else ())
    environments = hook.environments()[:1]
    if folders := [folder for folder in script_folders(environments) if folder.is_dir()]:
        found = shutil.which(words[0], path=os.pathsep.join(map(str, folders)))
        places = (*map(str, environments), *Program(Path(found or folders[0] / "none"), "").places())
        return Installed(
            hook, (found or words[0], *words[1:]), tuple(folders), tuple(filter(os.path.exists, places))
        )
    if hook.has_environment and (hook.dependencies or hook.repository != LOCAL):
        return None
    files, python = ProjectFiles(snapshot, ""), context.state.runner.sandbox.interpreter
    return (
        None
        if missing_tool(plain_commands(Command(words), files)[0], python, files)
        else Installed(hook, words)
    )


def _tags(root: Path, snapshot: Snapshot, path: str) -> set[str]:
    from identify import identify  # Only a project with hooks needs it.

    content = snapshot.read(path) or b""
    tags = {"file", "executable" if os.access(root / path, os.X_OK) else "non-executable"}
    tags |= identify.tags_from_filename(path)
    if "executable" in tags and (shebang := re.match(rb"#! ?(?:\S*/env )?(\S+)", content)):
        tags |= identify.tags_from_interpreter(shebang[1].decode(errors="replace"))
    return tags if tags & {"text", "binary"} else tags | {"binary" if b"\0" in content[:1024] else "text"}


def _files_for(hook: Hook, snapshot: Snapshot, paths: Sequence[str], root: Path) -> list[str]:
    named = (path for path in paths if snapshot.has(path) and not snapshot.disk.is_ignored(path))
    return [path for path in named if hook.takes(path) and hook.takes_tags(_tags(root, snapshot, path))]


def _grep(hook: Hook, snapshot: Snapshot, paths: Sequence[str]) -> list[str]:
    """What a hook in the language `pygrep` or `fail` prints. It fails if that is anything."""
    if hook.language == "fail":
        return [f"{path}: {hook.entry}" for path in paths]
    whole, flags = (
        "--multiline" in hook.arguments,
        re.IGNORECASE if {"-i", "--ignore-case"} & {*hook.arguments} else 0,
    )
    pattern = re.compile(hook.entry, flags | (re.MULTILINE | re.DOTALL if whole else 0))
    found: list[str] = []
    for path in paths:
        parts = [source_of(snapshot, path)] if whole else split_lines(source_of(snapshot, path))
        hits = [(n, hit) for n, part in enumerate(parts, 1) if (hit := pattern.search(part))]
        if "--negate" in hook.arguments:
            found += [] if hits else [f"{path}: it lacks {hook.entry}"]
        else:
            found += (f"{path}:{n}: {(hit[0] if whole else hit.string).strip()[:200]}" for n, hit in hits)
    return found


async def _run(
    installed: Installed, snapshot: Snapshot, paths: Sequence[str], context: CheckContext
) -> CommandOutcome:
    hook, tester = installed.hook, context.tester
    name = Command((hook.id,))
    if not (paths or hook.always_runs):
        return CommandOutcome(name, 0)
    if hook.language in _IN_PROCESS:
        try:
            found = _grep(hook, snapshot, paths)
        except re.error as error:
            found = [f"its pattern is not valid: {error}"]
        return CommandOutcome(name, int(bool(found)), tester.redactor.redact_output("\n".join(found), paths))
    tree = (
        context.checkers.tree("hooks", installed.places)
        if installed.places
        else context.checkers.tree("steps")
    )
    groups = (
        [paths[n : n + _MOST_FILES] for n in range(0, len(paths), _MOST_FILES)] if hook.passes_files else []
    )
    async with tree.showing(snapshot):
        shell, variables = tree.shell, {"PRE_COMMIT": "1", **hook.variables}
        command = Command(installed.words, variables, str(tree.sandbox.root))
        if tree.sandbox.mirror.repository:  # pre-commit runs on what is staged.
            await shell.run(["git", "add", "--", *paths], seconds=tester.limits.total, cwd=command.folder)
        runs = [
            await run_command(
                shell,
                replace(command, words=(*command.words, *group)),
                tester.limits.total,
                {},
                installed.programs,
            )
            for group in groups or [()]
        ]
        # A hook that changes a file fails, whatever its status.
        touched = (path for path in tree.sandbox.mirror.disturbed() if snapshot.has(path))
        edited = [p for p in touched if not snapshot.disk.is_ignored(p) and tree.read(p) != snapshot.read(p)]
        output = shell.portable("".join(ran.output for ran in runs))
        output += "".join(f"\nIt would change {path}." for path in edited)
        status = next((ran.status for ran in runs if ran.status != 0), int(bool(edited)))
        return CommandOutcome(
            name, status, tester.redactor.redact_output(output, [*paths, *shell.files_read()])
        )


async def _judge(installed: Installed, change: Change, context: CheckContext) -> list[Finding]:
    hook, root = installed.hook, context.state.project.root
    head = await _run(installed, change.head, _files_for(hook, change.head, change.paths, root), context)
    if not head.failed:
        return []
    before = _files_for(hook, change.base, [file.old_path for file in change.files], root)
    if not (before or hook.passes_files):  # It looks at the project itself, which it could also do before.
        installed = replace(installed, hook=replace(hook, always_runs=True))
    base = await _run(installed, change.base, before, context)
    # A hook such as no-commit-to-branch fails whatever the files are.
    step = ProjectStep(
        (head.command,), "lint", f"a hook in {hook.origin}", required=base.output != head.output
    )
    head = replace(head, names_files=names_files(head.output, head.command, ProjectFiles(change.head, "")))
    return judge_command(step, base, head, change.paths)


async def run(change: Change, goal: Goal, context: CheckContext) -> list[Finding]:
    if context.state.interpreter is None:
        return []

    def hooks_of(snapshot: Snapshot) -> list[Hook]:
        return other_hooks(snapshot, context.state.steps(snapshot), context)

    now = await asyncio.to_thread(hooks_of, change.head)
    before = (
        await asyncio.to_thread(hooks_of, change.base)
        if change.having("config") or change.having("data")
        else []
    )
    findings, absent = list[Finding](), list[str]()
    for hook in dict.fromkeys([*now, *before]):
        if not (hook.always_runs or any(map(hook.takes, change.paths))):
            continue
        if (installed := find_installed(hook, change.head, context)) is None:
            absent += [hook.id] if hook in now else []
            continue
        found = await context.tester.timed(hook.id, _judge(installed, change, context), summarise)
        step = ProjectStep((Command((hook.id,)),), "lint", f"a hook in {hook.origin}")
        findings += found if hook in now else [as_dropped(step, f) for f in found if f.level == "reject"]
    if absent:
        findings.append(
            note("hook-not-installed", f"These hooks are not installed, and did not run: {listed(absent)}.")
        )
    return findings
