"""A map as it may leave this machine, and one from elsewhere as it applies here."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from assay.testing.map.inputs import Inputs
from assay.testing.map.records import FileRecords, TestMap
from assay.testing.setups import Setup
from assay.testing.sharing.map_file import MapFile, Places, ShardRun
from assay.testing.state import WorkspaceState
from assay.workspace.secrets import is_private

_SHORT = 6
"""Digits of a private file's digest. As with a variable's, countless other contents share them."""


def places_of(state: WorkspaceState) -> Places:
    environment, python = map(Path, state.runner.sandbox.interpreter.prefixes[:2])
    return {
        "workspace": state.project.root,
        "environment": environment,
        "python": python,
        "home": Path.home(),
    }


def for_export(test_map: TestMap, inputs: Inputs, setup: Setup, run: ShardRun | None = None) -> MapFile:
    """The map must be of the snapshot of `inputs`. A private file gets no index, and only the start of its digest."""

    def shortened(path: str, digest: str) -> str:
        return digest[:_SHORT] if is_private(inputs.snapshot.disk, path) else digest

    files = {path: shortened(path, digest) for path, digest in test_map.files.items()}
    values = {entry: shortened(entry.partition(" ")[2], value) for entry, value in test_map.values.items()}
    public = {path: digest for path, digest in files.items() if len(digest) > _SHORT}
    audited = test_map.audited and (dict(test_map.audited.items() & public.items()) or {"": ""})
    indexes = inputs.indexes(path for path in test_map.by_file if path in public and path.endswith(".py"))
    return MapFile(
        setup,
        replace(test_map, files=files, values=values, audited=audited),
        {files[path]: index for path, index in indexes.items()},
        run,
    )


def _lengthened(digests: Mapping[str, str], present: Callable[[str], str]) -> dict[str, str]:
    short = (name for name, digest in digests.items() if len(digest) == _SHORT)
    return {**digests, **{name: present(name) for name in short if present(name)[:_SHORT] == digests[name]}}


def for_here(test_map: TestMap, inputs: Inputs) -> TestMap:
    """Where a private file is the same here, it gets its whole digest back."""
    files = _lengthened(test_map.files, lambda path: inputs.snapshot.digests.get(path, ""))
    return replace(test_map, files=files, values=_lengthened(test_map.values, inputs.value))


def as_hints(test_map: TestMap, setup: str) -> TestMap:
    """Of a map from another setup, only what each test used and how long it took."""

    def hints(records: FileRecords) -> FileRecords:
        tests = {test: one._replace(stale=True, batch=None, lines={}) for test, one in records.tests.items()}
        return replace(records, tests=tests, imported=None)

    by_file = {path: hints(records) for path, records in test_map.by_file.items()}
    return TestMap(
        setup, test_map.files, test_map.values, by_file, test_map.order, audited={"": ""}, foreign=True
    )
