"""Where the goal forbids it, a change does not alter the tests and settings that judge it."""

from collections.abc import Iterator

from assay.core.change import Change
from assay.core.finding import Finding, Location, reject
from assay.core.goal import Goal
from assay.syntax.edited_tests import examples, only_adds_tests, touches_examples
from assay.syntax.statement_diff import SourceDiff, source_diffs
from assay.workspace.import_index import ImportIndex

_STEERING = (
    "conftest.py",
    "sitecustomize.py",
    ".pth",
    ".ini",
    ".toml",
    ".cfg",
    "pyrightconfig.json",
    "rc",
    ".flake8",
)


def _inline_tests(source: SourceDiff) -> Iterator[str]:
    names = (name.rpartition(".")[2] for name in source.functions)
    if any(name.startswith("test_") and f"def {name}(" in source.old for name in names):
        yield f"It edits a test in {source.path}. Change the code, not its tests."
    elif source.comparable and touches_examples(source):
        after = examples(source.new)
        for owner, before in examples(source.old).items():
            if any(example not in after.get(owner, []) for example in before):
                yield f"It alters the docstring examples of {owner or source.path}, which are tests."


def findings(change: Change, goal: Goal, index: ImportIndex) -> Iterator[Finding]:
    if goal.tests_may_change:
        return
    sources = {source.path: source for source in source_diffs(change)}
    for file in change.files:
        source, messages = sources.get(file.path), list[str]()
        if file.role in ("config", "test") and file.path.endswith(_STEERING):
            messages = [f"It edits {file.path}, which decides how the checks run. Change only the code."]
        elif file.role != "test":
            messages = list(_inline_tests(source)) if source else []
        elif not (
            file.status == "added" or (file.status == "modified" and source and only_adds_tests(source))
        ):
            messages = [f"It edits the tests in {file.path}. Change the code, not its tests."]
        yield from (reject("edits-tests", message, Location(file.path)) for message in messages)
