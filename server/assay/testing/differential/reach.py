"""Agreement says nothing of a changed statement that no compared input ran."""

from collections.abc import Sequence

from assay.checks.diff_coverage import probes
from assay.syntax.statement_diff import SourceDiff
from assay.syntax.symbols import is_test_file
from assay.testing.differential.fuzz import Hunt

_SHOWN = 5


async def unreached(hunts: Sequence[Hunt], changes: Sequence[SourceDiff]) -> str | None:
    """The gap, if there is one."""
    left = [
        (probe.path, probe.line, sorted({*probe.lines, *(probe.columns or ())[:1]}))
        for change in changes
        if change.path.endswith(".py") and not is_test_file(change.path)
        for probe in probes(change, ())
        # The others are about the old text, or about what runs at import.
        if (probe.lines or probe.columns) and not (probe.before or probe.names)
    ]
    for hunt in hunts:
        reached = await hunt.reaches([(path, lines) for path, _, lines in left])
        left = [place for index, place in enumerate(left) if index not in reached]
    places = [f"{path}:{line}" for path, line in sorted({place[:2] for place in left})]
    listed = ", ".join(places[:_SHOWN]) + ", ..." * (len(places) > _SHOWN)
    return f"no input on which the old and new code could be compared ran {listed}" if places else None
