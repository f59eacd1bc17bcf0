"""One or two edits, as a thing to try."""

from dataclasses import dataclass
from itertools import pairwise

from assay.core.text import TextEdit, apply_edits, hunks, split_lines
from assay.proposers.search.edit import SmallEdit
from assay.proposers.search.families import LEAST_LARGE
from assay.syntax.site import Site


@dataclass(frozen=True, eq=False)
class Patch:
    parts: tuple[tuple[Site, SmallEdit], ...]
    cost: float
    """The cost of its edits, which is raised the less their lines are suspected."""
    blind: bool = False
    """Its edits were paired although neither was seen to help."""

    @property
    def far_fetched(self) -> bool:
        """So many such patches are tried that one may pass a few assertions by chance."""
        large = ((site, c) for site, edit in self.parts if edit.cost >= LEAST_LARGE for c in edit.changes)
        return self.blind or any(
            site.text[change.start : change.end] not in change.new for site, change in large
        )

    @property
    def changes(self) -> dict[Site, list[TextEdit]]:
        found: dict[Site, list[TextEdit]] = {}
        for site, edit in self.parts:
            found[site] = sorted([*found[site], *edit.changes]) if site in found else list(edit.changes)
        return found

    @property
    def collides(self) -> bool:
        pairs = (pair for changes in self.changes.values() for pair in pairwise(changes))
        return any(one.end > other.start or one.start == other.start for one, other in pairs)

    @property
    def key(self) -> frozenset[tuple[Site, str]]:
        """Equal for patches that give the same code."""
        return frozenset((site, site.edited(changes)) for site, changes in self.changes.items())

    @property
    def approach(self) -> str:
        return "search: " + " and ".join(dict.fromkeys(edit.family for _, edit in self.parts))

    def texts(self) -> dict[str, str]:
        changes = self.changes
        return {
            path: apply_edits(text, [c for site in changes if site.path == path for c in changes[site]])
            for path, text in {site.path: site.text for site in changes}.items()
        }


def describe_patch(patch: Patch) -> str:
    said: list[str] = []
    for site, changes in patch.changes.items():
        old, new = split_lines(site.source), split_lines(site.edited(changes))
        for old_start, old_end, new_start, new_end in hunks(old, new):
            before = "; ".join(line.strip() for line in old[old_start:old_end])
            after = "; ".join(line.strip() for line in new[new_start:new_end])
            if before and after:
                said.append(f"`{before}` to `{after}`")
            else:
                said.append(f"add `{after}`" if after else f"drop `{before}`")
    return " and ".join(said)
