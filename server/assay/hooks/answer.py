"""One event in, one answer out, before the agent stops waiting for it."""

import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from threading import Thread

from assay.core.errors import InputError
from assay.core.snapshot import digest_of
from assay.hooks import dialects
from assay.hooks.dialects import HookEvent, Json
from assay.hooks.timeouts import seconds_to_answer
from assay.hooks.turns import SessionTurns, Turn, TurnBase, settings_fault
from assay.hooks.workspaces import find_workspaces, project_folders
from assay.workspace.config import load_settings
from assay.workspace.folders import cache_folder
from assay.workspace.git import Git
from assay.workspace.revisions import find_head

MOST_BLOCKS = 3
_OUT_OF_TIME = "The check did not finish within the hook's time-out. `assay check` has no such limit."

Check = Callable[[str, Json], Json]
"""From a folder and the fields of a CheckRequest to the report."""


@dataclass(frozen=True)
class _Said:
    """About one workspace."""

    to_agent: str = ""
    """It sends the agent back."""
    to_user: str = ""


def could_not_check(error: Exception) -> str:
    return f"Assay could not check this turn: {_OUT_OF_TIME if isinstance(error, TimeoutError) else error}"


def _listed(report: Json, level: str) -> str:
    return "\n".join(f"- {finding['message']}" for finding in report["findings"] if finding["level"] == level)


def _within(seconds: float, work: Callable[[], Json]) -> Json:
    """Raises TimeoutError. The work then goes on until this process ends, which cancels it."""
    result: Future[Json] = Future()

    def run() -> None:
        try:
            result.set_result(work())
        except Exception as error:  # noqa: BLE001 - It is raised again in the thread that waits.
            result.set_exception(error)

    Thread(target=run, daemon=True).start()
    return result.result(max(seconds, 0))


def _has_left_its_base(turn: Turn) -> bool:
    """As when the user went to another branch after interrupting the agent."""
    git, commit = Git(turn.root), turn.base.commit
    if not commit or git.ask("cat-file", "-t", commit) == "tree":  # It began before the first commit.
        return False
    return git.ask("merge-base", "--is-ancestor", commit, "HEAD") is None


@dataclass(frozen=True)
class _Hook:
    installed_for: str
    event: HookEvent
    check: Check
    turns: SessionTurns
    deadline: float

    def attend(self, root: Path, folder: Path) -> _Said:
        with self.turns.lock(root, folder, self.deadline - time.monotonic()) as turn:
            if self.event.moment == "stop":
                return self._stop(turn)
            self._start(turn)
            return _Said()

    def _start(self, turn: Turn) -> None:
        # Some agents start a new turn after a block, or a new session after compacting, in the middle of the work.
        if self.event.moment == "session":
            if not (turn.base.commit or turn.is_open):
                self.turns.take_base(turn)
        elif not turn.is_open:
            turn.is_open = True
            self.turns.take_base(turn)
        elif not turn.blocks and _has_left_its_base(turn):
            turn.base = TurnBase(commit=find_head(Git(turn.root)))

    def _stop(self, turn: Turn) -> _Said:
        turn.is_open, turn.base.commit = True, turn.base.commit or find_head(Git(turn.root))
        self.turns.save(turn)
        if turn.had_settings and (fault := settings_fault(turn)):
            return self._send_back(turn, f"- {fault}", digest_of(fault))
        folder, base = str(turn.folder if turn.folder.is_dir() else turn.root), turn.base.model_dump()
        try:
            report = _within(self.deadline - time.monotonic(), lambda: self.check(folder, base))
        except Exception as error:  # noqa: BLE001 - Whatever went wrong, the turn must stay open.
            return self._in_trouble(turn, error)
        if report["verdict"] == "failed":
            return self._send_back(turn, _listed(report, "reject"), digest_of(report["best_attempt"]))
        turn.blocks = 0
        if not (report.get("unfinished") or report.get("unloaded")):
            self._close(turn)
        gaps = _listed(report, "gap")
        return _Said(to_user=gaps and f"Assay could not prove all of this turn's work:\n{gaps}")

    def _close(self, turn: Turn) -> None:
        turn.is_open = False
        self.turns.take_base(turn)

    def _in_trouble(self, turn: Turn, error: Exception) -> _Said:
        message = f"{could_not_check(error)}\nIts changes will be checked with those of the next turn."
        if dialects.can_address_user(self.event) or turn.told_of_trouble:
            return _Said(to_user=message)
        turn.told_of_trouble = True
        return _Said(to_agent=f"Change nothing, and tell the user this:\n{message}")

    def _send_back(self, turn: Turn, failures: str, change: str) -> _Said:
        if turn.blocks and turn.blocked_on == change and turn.blocked_by != self.installed_for:
            return _Said()  # The agent runs two of our hooks, and the other has answered.
        if turn.blocks >= MOST_BLOCKS:
            self._close(turn)
            given_up = f"Assay sent the agent back {MOST_BLOCKS} times, and this turn's work still fails:"
            return _Said(to_user=f"{given_up}\n{failures}")
        turn.blocks, turn.blocked_by, turn.blocked_on = turn.blocks + 1, self.installed_for, change
        return _Said(
            f"Assay checked this turn's changes, and they fail (try {turn.blocks} of {MOST_BLOCKS}). Fix the cause, "
            "and do not weaken the tests. If you cannot, or the failure is intended, you may give up: tell the user "
            f"why.\n{failures}"
        )


def answer(installed_for: str, event: HookEvent, check: Check, started: float) -> Json:
    """`started` is when the agent called the hook, by `time.monotonic`."""
    if not event.moment:
        return dialects.allow(event)
    # Without a session's name, nothing says that events from two folders belong together.
    turns = SessionTurns(
        cache_folder(load_settings([])[0]), event.session or str(find_workspaces(event, ()).keys())
    )
    workspaces = find_workspaces(event, turns.known())
    configured = [*workspaces, *workspaces.values(), *map(Path, project_folders())]
    deadline = started + seconds_to_answer(installed_for, event, configured)
    hook, said = _Hook(installed_for, event, check, turns, deadline), dict[str, _Said]()
    for root, folder in workspaces.items():
        heading = f"In {root}: " if len(workspaces) > 1 else ""
        try:
            said[heading] = hook.attend(root, folder)
        except (InputError, OSError) as error:
            said[heading] = _Said(to_user=could_not_check(error) if event.moment == "stop" else "")
    turns.prune()
    to_agent = "\n\n".join(heading + one.to_agent for heading, one in said.items() if one.to_agent)
    to_user = "\n\n".join(heading + one.to_user for heading, one in said.items() if one.to_user)
    return dialects.block(event, to_agent, to_user) if to_agent else dialects.allow(event, to_user)
