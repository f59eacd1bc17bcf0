"""Which workflows an event starts, and what they are told about it."""

import hashlib
import re
from dataclasses import dataclass

from assay.checks.workflows.head import Head
from assay.checks.workflows.reading import Workflow
from assay.checks.workflows.values import Value, as_text, member
from assay.core.snapshot import Snapshot

USUAL_BRANCHES = ("main", "master")

_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "?", "+": "+"}


def _matches(pattern: str, name: str) -> bool:
    def translated(found: re.Match[str]) -> str:
        part = found[0]
        return _WILDCARDS.get(part) or (part if part[0] == "[" and part[1:] else re.escape(part[-1]))

    try:
        return bool(re.fullmatch(re.sub(r"\*\*/?|\[[\w-]+\]|\\?.", translated, pattern), name))
    except re.error:
        return False


def selects(patterns: Value, name: str) -> bool:
    """By GitHub's filter patterns, where the last that matches decides, and `!` excludes."""
    texts = map(as_text, patterns if isinstance(patterns, list) else [patterns])
    matching = [pattern for pattern in texts if _matches(pattern.removeprefix("!"), name)]
    return bool(matching) and not matching[-1].startswith("!")


def hash_files(snapshot: Snapshot, *patterns: Value) -> Value:
    wanted: Value = [as_text(pattern).removeprefix("./") for pattern in patterns]
    digests = [
        hashlib.sha256(snapshot.read(p) or b"").digest() for p in snapshot.paths() if selects(wanted, p)
    ]
    return hashlib.sha256(b"".join(digests)).hexdigest() if digests else ""


@dataclass(frozen=True)
class Trigger:
    event: str
    branch: str
    """The one pushed to, or that a pull request is to be merged into."""

    def __str__(self) -> str:
        return f"{self.event} {'to' if self.event == 'push' or self._is_request else 'on'} {self.branch}"

    @property
    def _is_request(self) -> bool:
        return self.event.startswith("pull_request")

    def starts(self, workflow: Workflow) -> bool:
        if self.event not in workflow.on:
            return False
        filters: Value = workflow.on[self.event]
        if (wanted := member(filters, "branches")) is not None:
            return selects(wanted, self.branch)
        if (unwanted := member(filters, "branches-ignore")) is not None:
            return not selects(unwanted, self.branch)
        return member(filters, "tags") is None and member(filters, "tags-ignore") is None

    def inputs(self, workflow: Workflow) -> Value:
        declared = member(workflow.on[self.event], "inputs")
        return {k: member(v, "default") for k, v in declared.items()} if isinstance(declared, dict) else {}

    def context(self, workflow: Workflow, head: Head, workspace: str) -> dict[str, Value]:
        """The `github` context."""
        merging = self.event == "pull_request"
        source = head.branch or "HEAD"
        ref = "refs/pull/1/merge" if merging else f"refs/heads/{self.branch}"
        event: dict[str, Value] = {"ref": ref, "inputs": self.inputs(workflow)}
        if self._is_request:
            request: Value = {
                "number": 1,
                "draft": False,
                "base": {"ref": self.branch},
                "head": {"ref": source},
            }
            event = {"action": "opened", "number": 1, "pull_request": request}
        return {
            "actions": True,
            "actor": "assay",
            "base_ref": self.branch if self._is_request else "",
            "event": event,
            "event_name": self.event,
            "head_ref": source if self._is_request else "",
            "ref": ref,
            "ref_name": ref.split("/", 2)[2],
            "ref_type": "branch",
            "repository": head.origin,
            "repository_owner": head.origin.partition("/")[0],
            "run_attempt": "1",
            "run_id": "1",
            "run_number": "1",
            "sha": head.commit or "0" * 40,
            "workflow": workflow.name,
            "workspace": workspace,
        }


def likely_triggers(head: Head, event: str | None = None, branch: str | None = None) -> list[Trigger]:
    """A workflow runs for the first of these that starts it."""
    here = head.branch or USUAL_BRANCHES[0]
    return [
        Trigger(name, place)
        for name in ([event] if event else ["push", "pull_request"])
        for place in ([branch] if branch else [*USUAL_BRANCHES, here] if name == "pull_request" else [here])
    ]
