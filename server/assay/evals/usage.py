"""What the user did with Assay's edits in their own work, counted from the journal."""

from collections.abc import Sequence

from pydantic import BaseModel

from assay.history.journal import Entry


class OwnUsage(BaseModel):
    action: str
    model: str
    runs: int
    offered: int
    """The runs that ended in an edit."""
    accepted: int
    rejected: int
    undone: int
    ratings: list[int]
    """Only those that the user gave."""


def usage_of(entries: Sequence[Entry]) -> list[OwnUsage]:
    groups: dict[tuple[str, str], list[Entry]] = {}
    for entry in entries:
        groups.setdefault((entry.action or "other", entry.model or "none"), []).append(entry)
    return [
        OwnUsage(
            action=action,
            model=model,
            runs=len(found),
            offered=sum(entry.verdict in ("verified", "unproven") for entry in found),
            accepted=sum("accepted" in entry.feedback for entry in found),
            rejected=sum("rejected" in entry.feedback for entry in found),
            undone=sum("undone" in entry.feedback for entry in found),
            ratings=sorted(entry.rating for entry in found if entry.rating is not None),
        )
        for (action, model), found in sorted(groups.items())
    ]
