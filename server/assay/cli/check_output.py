"""A check's report, for a person in a hurry. It works on the report's JSON, so that it needs nothing loaded."""

from __future__ import annotations

from assay.core.wording import counted, listed, plain

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

    Json = dict[str, Any]
    Paint = Callable[[str, str], str]

_CODES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33}
_COLOURS = {"verified": "green", "clean": "green", "unproven": "yellow", "failed": "red"}
_MOST_ITEMS, _MOST_LINES = 8, 8


def _spans(lines: list[int]) -> str:
    starts, ends = ([n for n in lines if n + step not in lines] for step in (-1, 1))
    return ", ".join(str(a) if a == b else f"{a}-{b}" for a, b in zip(starts, ends, strict=True))


def _details(finding: Json, paint: Paint) -> Iterator[str]:
    data, message = finding["data"], plain(finding["message"])
    if finding["code"] == "not-run":
        yield "No passing test ran these changed lines:"
        for path in dict.fromkeys(place["path"] for place in data["lines"]):
            yield f"  {plain(path)}:{_spans([place['line'] for place in data['lines'] if place['path'] == path])}"
    elif "old" in data:
        what = (
            "was deleted, and fails with this code"
            if finding["code"] == "test-deleted"
            else "expects something else now"
        )
        yield plain(f"{data['test']} {what} ({finding['path']}:{finding['line']}). Is that meant?")
        for sign, side, colour in (("-", "old", "red"), ("+", "new", "green")):
            lines = plain(data[side]).splitlines()
            yield from (paint(f"  {sign} {line}", colour) for line in lines[:_MOST_LINES])
            if len(lines) > _MOST_LINES:
                yield f"    and {counted(len(lines) - _MOST_LINES, 'more line')}"
    elif finding["level"] == "gap":
        yield f"Not proven: {message}."
    else:
        yield from message.splitlines()


def _strength(strength: Json) -> Iterator[str]:
    caught = f"the tests caught {strength['caught']} of {counted(strength['mutants'], 'seeded bug')}"
    rest = "; the rest did not fit in strength_budget" * strength["cut_short"]
    yield f"Strength: {'pinned' if strength['pinned'] else 'not pinned'}: {caught}{rest}."
    for survivor in strength["survivors"][:_MOST_ITEMS]:
        yield plain(f"  {survivor['path']}:{survivor['line']}: {survivor['message']}")


def _summary(report: Json, new: list[Json]) -> str:
    if report["verdict"] == "clean":
        return report["message"]
    if new:
        return counted(len(new), "new problem")
    passed, reused, cured = report["tests"]["passed"], report["tests"]["reused"], report["fixed_tests"]
    summary = f"{counted(passed, 'test')} passed" if passed else "nothing new was found, and no test ran"
    if cured and passed:
        summary += f", {len(cured)} of them newly"
    return f"{summary}; {counted(reused, 'result')} reused" if reused else summary


def _notes(report: Json, new: list[Json]) -> Iterator[str]:
    blamed = {finding["data"].get("test") for finding in new}
    if (old := [test for test in report["failing_tests"] if test not in blamed]) and not new:
        yield f"Failing before too: {listed(old)}."
    if new and report["tests"]["stopped"]:
        yield "It stopped at the first failure. `assay check --all` lists them all."
    elif report["whole_suite"]:
        yield f"The whole suite ran because {report['whole_suite']}."
    yield from report["notes"]
    if report["unfinished"] or report["unloaded"]:
        yield "To run the rest, raise ASSAY_TEST_BUDGET, which is in seconds."
    if any(finding["code"] == "test-failed" for finding in new):
        yield "`assay check --fix` tries to mend it."


def render(report: Json, colour: bool) -> str:
    def paint(text: str, style: str) -> str:
        return f"\x1b[{_CODES[style]}m{text}\x1b[0m" if colour else text

    verdict, findings = report["verdict"], report["findings"]
    new = [finding for finding in findings if finding["level"] == "reject"]
    shown = new or [finding for finding in findings if finding["level"] == "gap"]
    seconds = paint(f"({report['seconds']:.2f} s)", "dim")
    lines = [f"{paint(paint(verdict, _COLOURS[verdict]), 'bold')}: {plain(_summary(report, new))} {seconds}"]
    for finding in shown[:_MOST_ITEMS]:
        lines += ["", *(f"  {line}" for line in _details(finding, paint))]
    if len(shown) > _MOST_ITEMS:
        lines += ["", f"  And {len(shown) - _MOST_ITEMS} more, which --json shows."]
    lines += ["", *(f"  {line}" for line in _strength(report["strength"]))] if report.get("strength") else []
    if notes := list(_notes(report, new))[:_MOST_ITEMS]:
        lines += ["", *(paint(f"  {plain(' '.join(note.split()))}", "dim") for note in notes)]
    return "\n".join(lines)
