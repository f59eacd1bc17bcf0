"""Which of the checkers' diagnostics a task is about, and in what order a fix takes them."""

from collections.abc import Sequence

from assay.checkers.catalogue import TOOLS
from assay.core.diagnostic import SYNTAX_ERROR, Diagnostic
from assay.core.evidence import Baseline
from assay.core.snapshot import Snapshot
from assay.core.task import Request, Target, Task
from assay.engine.request.targets import target_of
from assay.syntax.symbols import function_at

_NOT_INSTALLED = (
    "reportMissingImports",
    "import-not-found",
    "unresolved-import",
    "missing-import",
    "import-error",
)


def is_in_targets(diagnostic: Diagnostic, task: Task, slack: int = 0) -> bool:
    """`slack` is the number of lines after a target that still count as part of it."""
    return any(
        diagnostic.path == target.path
        and diagnostic.line <= target.end + slack
        and target.start <= diagnostic.end_line
        for target in task.targets
    )


def syntax_errors(baseline: Baseline) -> list[Diagnostic]:
    return [diagnostic for diagnostic in baseline.diagnostics if diagnostic.rule == SYNTAX_ERROR]


def missing_imports(task: Task, baseline: Baseline) -> list[Diagnostic]:
    """The targets' imports of packages that are not installed, which no edit can cure."""
    missing = (d for d in baseline.diagnostics if d.rule in _NOT_INSTALLED and not d.advisory)
    return [diagnostic for diagnostic in missing if is_in_targets(diagnostic, task)]


def target_around(snapshot: Snapshot, diagnostic: Diagnostic) -> Target:
    if function := function_at(snapshot.text(diagnostic.path), diagnostic.line):
        return target_of(diagnostic.path, function)
    return Target("file", diagnostic.path, diagnostic.line, diagnostic.end_line)


def findings_to_fix(request: Request, task: Task, baseline: Baseline) -> list[Diagnostic]:
    """The diagnostics under the cursor, or else those of the whole target."""
    found = [diagnostic for diagnostic in baseline.diagnostics if is_in_targets(diagnostic, task)]
    first, last = request.lines or (0, 0)
    pointed = [d for d in found if d.line <= last and first <= d.end_line and request.rule in (None, d.rule)]
    return pointed or [d for d in found if not d.advisory and d.rule not in _NOT_INSTALLED]


def first_to_fix(found: Sequence[Diagnostic], stuck: bool) -> list[Diagnostic]:
    """The next group to fix: one function's type errors, or else all that ruff can fix, or else one function's rest.

    Once the run is `stuck` on some problem, ruff's fixes go first, since the run might end before their turn.
    """
    fixable = [diagnostic for diagnostic in found if diagnostic.fixable]
    errors = [diagnostic for diagnostic in found if _is_type_error(diagnostic)]
    if fixable and (stuck or not errors):
        return fixable
    worst = errors or found
    return [diagnostic for diagnostic in worst if diagnostic.symbol == worst[0].symbol]


def _is_type_error(diagnostic: Diagnostic) -> bool:
    """What a strict pyright finds unused is style, and ruff can often fix it."""
    return TOOLS[diagnostic.source].kind == "types" and not (
        diagnostic.advisory or diagnostic.rule.startswith("reportUnused")
    )
