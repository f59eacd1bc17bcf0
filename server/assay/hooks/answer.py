"""One event in, one answer out."""

from collections.abc import Callable
from pathlib import Path

from assay.core.snapshot import digest_of
from assay.hooks import dialects
from assay.hooks.dialects import HookEvent, Json
from assay.hooks.turns import Turn, begin, open_turn
from assay.service.client import find_root
from assay.workspace.config import load_settings
from assay.workspace.folders import cache_folder
from assay.workspace.git import Git

MOST_BLOCKS = 3

Check = Callable[[str, Json], Json]
"""From a folder and the fields of a CheckRequest to the report."""


def _listed(report: Json, level: str) -> str:
    return "\n".join(f"- {finding['message']}" for finding in report["findings"] if finding["level"] == level)


def _at_stop(installed_for: str, event: HookEvent, turn: Turn, report: Json) -> tuple[Json, bool]:
    """Also says whether the turn is over."""
    if report["verdict"] != "failed":
        gaps = _listed(report, "gap")
        return dialects.allow(event, gaps and f"Assay could not prove all of this turn's work:\n{gaps}"), True
    failures, change = _listed(report, "reject"), digest_of(report["best_attempt"])
    if turn.blocks and turn.blocked_on == change and turn.blocked_by != installed_for:
        return {}, False  # The agent runs two of our hooks, and the other has answered.
    if turn.blocks >= MOST_BLOCKS:
        told = f"Assay sent the agent back {MOST_BLOCKS} times, and this turn's work still fails:\n{failures}"
        return dialects.allow(event, told), True
    turn.blocks, turn.blocked_by, turn.blocked_on = turn.blocks + 1, installed_for, change
    reason = (
        f"Assay checked this turn's changes, and they fail (try {turn.blocks} of {MOST_BLOCKS}). Fix the cause, and do "
        "not weaken the tests. If you cannot, or the failure is intended, you may give up: tell the user why.\n"
    )
    return dialects.block(event, reason + failures), False


def answer(installed_for: str, event: HookEvent, check: Check) -> Json:
    if not event.moment or not (found := find_root(event.folder)):
        return dialects.allow(event)
    root = Path(found)
    with open_turn(cache_folder(load_settings([root])[0]), root, event.session) as (turn, copies):
        if event.moment == "stop":
            report = check(event.folder, {"commit": turn.commit, "earlier": turn.earlier})
            reply, fresh = _at_stop(installed_for, event, turn, report)
        else:
            # Some agents start a new turn after a block, or a new session after compacting, in the middle of the work.
            reply, fresh = (
                dialects.allow(event),
                not (turn.blocks or (event.moment == "session" and turn.commit)),
            )
        if fresh:
            begin(turn, copies, Git(root))
        return reply
