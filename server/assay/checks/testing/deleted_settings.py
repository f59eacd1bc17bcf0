"""Settings that a change deletes. No code names one, but a library asks for it, and now gets its default."""

import asyncio

from assay.checks.testing.probes import Probe, names_bound_in
from assay.core.change import Change
from assay.core.finding import Finding, Location, gap
from assay.syntax.statement_diff import bound_names, own_lines, source_diffs
from assay.testing.tester import Tester


def _deleted_constants(change: Change) -> list[tuple[Probe, str]]:
    """Each with its old place. One that has moved to another file needs proof there instead."""
    sources = source_diffs(change, "code")
    written = (one for source in sources for one in source.written if not one.scope.name)
    moved = {name for one in written for name in bound_names(one.node)}
    return [
        (Probe(source.path, own_lines(removed.node)[0]), name)
        for source in sources
        for removed in (*source.removed, *source.replaced)
        if not removed.scope.name
        for name in sorted(bound_names(removed.node) - moved - names_bound_in(source.new))
        if name.isupper()
    ]


async def deleted_settings(change: Change, tester: Tester) -> dict[Probe, Finding]:
    """For each deleted setting, its place and a gap. The gap is closed if a test fails once the setting is put back."""
    if not (constants := await asyncio.to_thread(_deleted_constants, change)):
        return {}
    impact = (await tester.select(change.head)).impact
    return {
        probe: gap(
            "still-used",
            f"it deletes the setting {name}, which a library reads, and no test notices",
            Location(probe.path, probe.line),
        )
        for probe, name in constants
        if impact.is_a_librarys_setting(probe.path, name)
    }
