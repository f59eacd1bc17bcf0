"""Whether passing tests ran every changed statement, and nothing still uses what was deleted."""

import asyncio
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from assay.checks.context import CheckContext
from assay.checks.testing.declarations import proven_declarations
from assay.checks.testing.deleted_settings import deleted_settings
from assay.checks.testing.migrations import AppliedMigrations
from assay.checks.testing.probes import Probe, deleted_names, probes_for, unmet
from assay.checks.testing.templates import unrendered
from assay.core.change import Change
from assay.core.evidence import ReadInSteps, Tested
from assay.core.finding import Finding, Location, gap, note
from assay.core.goal import Goal
from assay.core.results import TestResult
from assay.core.snapshot import Snapshot
from assay.core.wording import listed
from assay.syntax.edited_tests import Expectations
from assay.syntax.statement_diff import source_diffs
from assay.syntax.symbols import functions
from assay.testing.mentions import mentions, names_used
from assay.workspace.import_index import ImportIndex, module_name, source_of

Mentions = Callable[[TestResult, frozenset[str]], bool]


def _witnesses(tested: Tested, goal: Goal) -> list[TestResult]:
    passed = [test for test in tested.run.having("passed") if test.id not in tested.flaky]
    return [test for test in passed if goal.new_tests_count or test.id not in tested.own]


def _on_lines(make: Callable[..., Finding], code: str, wording: str, probes: Sequence[Probe]) -> Finding:
    places = sorted({(probe.path, probe.line) for probe in probes})
    lines = [{"path": path, "line": line} for path, line in places]
    return make(
        code, wording.format(listed([f"{p}:{n}" for p, n in places])), Location(*places[0]), {"lines": lines}
    )


def judge_coverage(probes: Sequence[Probe], tested: Tested, goal: Goal, names: Mentions) -> Iterator[Finding]:
    passed = [test for test in tested.run.having("passed") if test.id not in tested.flaky]
    older = [test for test in passed if test.id not in tested.own]
    unproven = unmet(probes, older, tested.run, tested.baseline, names)
    if unproven and tested.own and not goal.new_tests_count and not any(test.executed for test in older):
        yield gap("own-tests", "only tests of its own ran the changed code")
        return
    left = unmet(unproven, passed, tested.run, tested.baseline, names)
    if alone := [probe for probe in unproven if probe not in left]:
        if goal.new_tests_count:
            yield _on_lines(note, "new-tests-only", "Only the change's own tests ran {}.", alone)
        else:
            yield _on_lines(gap, "own-tests", "only tests of its own ran {}", alone)
    if left:
        yield _on_lines(gap, "not-run", "no passing test ran {}", left)


def judge_data(change: Change, tested: Tested, goal: Goal) -> Iterator[Finding]:
    """A data file is proven by a passing test that read it, and its going by nothing naming it."""
    witnesses = _witnesses(tested, goal)
    footprints = [test.footprint for test in witnesses]
    footprints += tested.run.units.values() if witnesses or tested.run.reused else ()
    head, unread = change.head, list[str]()
    for file in change.having("data"):
        entries = [f"{kind} {file.path}" for kind in ("read", "loaded", "configured", "examples")]
        was_read = any(not footprint.isdisjoint(entries) for footprint in footprints)
        if file.status != "deleted" and not (was_read or _is_sample(head, file.path)):
            unread.append(file.path)
        if not head.has(file.old_path) and (user := _names_file(head, file.old_path)):
            yield gap("still-used", f"it deletes {file.old_path}, which {user} may still use", Location(user))
    if unread:
        yield gap("not-read", f"no passing test read {listed(unread)}", Location(unread[0]))


def judge_templates(change: Change, tested: Tested, goal: Goal) -> Iterator[Finding]:
    found = unrendered(change, tested.run, _witnesses(tested, goal))
    if left := [Probe(path, line) for path, lines in found.items() for line in lines]:
        yield _on_lines(gap, "not-rendered", "no passing test rendered all of {}", left)


def _is_sample(head: Snapshot, path: str) -> bool:
    """An input for people to try, which belongs to the documentation."""
    folder, _, name = path.rpartition("/")
    return folder in ("example", "examples") and not _first_to_say(head, name)


def _names_file(head: Snapshot, path: str) -> str | None:
    name = path.rpartition("/")[2]
    if any(other.rpartition("/")[2] == name for other in head.paths()):
        name = "/".join(path.split("/")[-2:])
    return _first_to_say(head, name)


def _first_to_say(head: Snapshot, name: str) -> str | None:
    users = (p for p in head.paths() if head.role(p) != "doc" and not head.disk.is_ignored(p))
    return next((user for user in users if name in source_of(head, user)), None)


def _is_named_outside_python(head: Snapshot, name: str) -> Iterator[str]:
    """As an entry point or a setting is, by `module:name` or `module.name`."""
    settings = (p for p in head.paths() if head.role(p) == "config" and not head.disk.is_ignored(p))
    return (path for path in settings if re.search(rf"\w[.:]{re.escape(name)}\b", source_of(head, path)))


def _still_used(change: Change, index: ImportIndex) -> Iterator[Finding]:
    head = change.head
    for source in source_diffs(change, "code"):
        gone = deleted_names(source)
        old_path = next(file.old_path for file in change.files if file.path == source.path)
        module = module_name(old_path)
        if not head.has(old_path) and module not in map(module_name, head.python_files()):
            gone[module] = 1
        users = {*index.dependents(change.base, [old_path]), *change.paths} if gone else set[str]()
        texts = {path: source_of(head, path) for path in sorted(users) if path.endswith(".py")}
        for name, line in gone.items():
            using = (
                path for path, text in texts.items() if name in text and name in names_used(text, module)
            )
            if user := next(using, None) or next(_is_named_outside_python(head, name), None):
                yield gap(
                    "still-used",
                    f"it deletes {name}, which {user} may still use",
                    Location(source.path, line),
                )


def _was_applied(probe: Probe, applied: Mapping[str, frozenset[int]], head: Snapshot) -> bool:
    """Applying a migration proves all that it declares, and those lines of its functions that ran."""
    if probe.path not in applied or probe.before:
        return False
    in_function = any(one.start <= probe.line <= one.end for one in functions(source_of(head, probe.path)))
    return not probe.lines.isdisjoint(applied[probe.path]) if in_function else probe.columns is None


def _of_data_and_deletions(change: Change, goal: Goal, context: CheckContext) -> Iterator[Finding]:
    yield from _still_used(change, context.state.index)
    read_in_steps = {path for found in context.found.data(ReadInSteps) for path in found.paths}
    proven = [f for f in change.having("data") if f.path in read_in_steps and change.head.has(f.old_path)]
    yield from judge_data(change.without(proven), context.found.tested, goal)
    yield from judge_templates(change, context.found.tested, goal)


def _tested(change: Change, goal: Goal, context: CheckContext) -> Tested:
    """A test that only follows a rename is not the change's own."""
    tested = context.found.tested
    if not goal.renames:
        return tested
    written = Expectations(change, change.having("test"), ())
    return replace(tested, own=frozenset(test for test in tested.own if not written.is_inherited(test)))


async def run(change: Change, goal: Goal, context: CheckContext) -> list[Finding]:
    def names(test: TestResult, wanted: frozenset[str]) -> bool:
        return mentions(change.head, test.id, wanted)

    tested = await asyncio.to_thread(_tested, change, goal, context)
    applied = next(iter(context.found.data(AppliedMigrations)), AppliedMigrations({}))
    probes = await asyncio.to_thread(probes_for, change)
    probes = [probe for probe in probes if probe.path not in applied.untried]
    probes = [probe for probe in probes if not _was_applied(probe, applied.lines, change.head)]
    witnesses = _witnesses(tested, goal)
    left = await asyncio.to_thread(unmet, probes, witnesses, tested.run, tested.baseline, names)
    settings = await deleted_settings(change, context.tester)
    declared = await proven_declarations(change, context, [*left, *settings], witnesses)
    probes = [probe for probe in probes if (probe.path, probe.line) not in declared]
    unnoticed = [found for probe, found in settings.items() if (probe.path, probe.line) not in declared]
    return unnoticed + await asyncio.to_thread(
        lambda: [*judge_coverage(probes, tested, goal, names), *_of_data_and_deletions(change, goal, context)]
    )
