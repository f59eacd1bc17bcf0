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
    folders: tuple[str, ...]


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
    given = [event.get("cwd"), *(event.get("workspace_roots") or ())]
    folders = tuple(str(folder) for folder in given if folder) or (".",)
    aborted = moment == "stop" and event.get("status", "completed") != "completed"
    return HookEvent(None if aborted else moment, _caller(installed_for, event), str(session), folders)


def can_address_user(event: HookEvent) -> bool:
    return event.caller != "cursor"


def allow(event: HookEvent, for_user: str = "") -> Json:
    if event.caller == "cursor":
        return {"continue": True} if event.moment == "turn" else {}
    if not for_user:
        return {}
    if event.caller == "copilot":
        # Its answer has no field for the user. It shows this line, and takes the lack of an answer for consent.
        return {"type": "progress", "message": for_user[:_LONGEST]}
    return {"systemMessage": for_user[:_LONGEST]}


def block(event: HookEvent, reason: str, for_user: str = "") -> Json:
    if for_user:
        reason += f"\n\nAlso tell the user this:\n{for_user}"
    decision = {"decision": "block", "reason": reason[:_LONGEST]}
    if event.caller == "cursor":
        return {"followup_message": decision["reason"]}
    if event.caller == "vscode":
        return {"hookSpecificOutput": {"hookEventName": "Stop", **decision}}
    return decision
