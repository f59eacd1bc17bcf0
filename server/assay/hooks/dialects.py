"""How each agent writes an event, and how it reads the answer."""

from dataclasses import dataclass
from typing import Any, Literal

Json = dict[str, Any]
Moment = Literal["session", "turn", "stop"]

_MOMENTS: dict[str, Moment] = {
    "sessionstart": "session",
    **dict.fromkeys(("userpromptsubmit", "userpromptsubmitted", "beforeagent", "beforesubmitprompt"), "turn"),
    **dict.fromkeys(("stop", "afteragent", "agentstop"), "stop"),
}
_LONGEST = 9000
"""Characters. Claude Code cuts a hook's output at 10,000."""


@dataclass(frozen=True)
class HookEvent:
    moment: Moment | None
    """None for an event that is not ours, or a turn that was aborted."""
    caller: str
    session: str
    folder: str


def _caller(installed_for: str, event: Json) -> str:
    """Cursor, Copilot and VS Code load Claude's hooks too, and VS Code loads Copilot's."""
    if "cursor_version" in event:
        return "cursor"
    if installed_for in ("claude", "copilot") and {"stop_reason", "stopReason"} & event.keys():
        return "copilot"
    return "vscode" if installed_for in ("claude", "copilot") and "timestamp" in event else installed_for


def read_event(installed_for: str, event: Json) -> HookEvent:
    # Under its lower-case names, Copilot does not say which event it is.
    unnamed = "userPromptSubmit" if "prompt" in event else "sessionStart" if "source" in event else "stop"
    moment = _MOMENTS.get(str(event.get("hook_event_name") or event.get("hookEventName") or unnamed).lower())
    session = event.get("conversation_id") or event.get("session_id") or event.get("sessionId") or ""
    folder = event.get("cwd") or next(iter(event.get("workspace_roots") or ()), ".")
    aborted = moment == "stop" and event.get("status", "completed") != "completed"
    return HookEvent(None if aborted else moment, _caller(installed_for, event), str(session), str(folder))


def allow(event: HookEvent, for_user: str = "") -> Json:
    if event.caller == "cursor":  # It has no way to address the user.
        return {"continue": True} if event.moment == "turn" else {}
    return {"systemMessage": for_user[:_LONGEST]} if for_user else {}


def block(event: HookEvent, reason: str) -> Json:
    decision = {"decision": "block", "reason": reason[:_LONGEST]}
    if event.caller == "cursor":
        return {"followup_message": decision["reason"]}
    return (
        {"hookSpecificOutput": {"hookEventName": "Stop", **decision}}
        if event.caller == "vscode"
        else decision
    )
