"""Whether a worker's run is what this machine's would have been, by everything that it was seen to use."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from assay.core.results import WHOLE_SUITE, TestRun
from assay.core.secrets import Redactor, has_placeholder
from assay.testing.cluster.shipment import Cargo
from assay.testing.map.inputs import Inputs, has_value

_UNSPECIFIC = frozenset({"program", "anything", "unnamed"})
_NEEDS_A_PROGRAM = frozenset({"program", "anything", "variable PATH"})
_CURE = "Set cluster_private to send private files and variables too"


def entries_of(run: TestRun) -> set[str]:
    return set[str]().union(*run.units.values(), *{test.footprint for test in run.results.values()})


def is_of_a_file(entry: str) -> bool:
    return has_value(entry) and entry not in _UNSPECIFIC and not entry.startswith("variable")


def _of_what_was_withheld(entries: set[str], cargo: Cargo) -> Iterator[str]:
    for kind, _, name in (entry.partition(" ") for entry in sorted(entries)):
        if kind == "variable" and name in cargo.withheld_variables:
            yield f"they read the variable {name}. {_CURE}"
        elif kind == "variables" and any(one.startswith(name) for one in cargo.withheld_variables):
            yield f"they go through the variables. {_CURE}"
        elif kind in ("ran", "read", "loaded", "configured") and name in cargo.withheld_files:
            yield f"they read {name}. {_CURE}"
        elif kind in ("anything", "unnamed") and cargo.withheld_files:
            yield f"they do work that cannot be followed, and may read a private file. {_CURE}"


def _of_files(values: Mapping[str, str], inputs: Inputs) -> Iterator[str]:
    for entry, value in sorted(values.items()):
        kind, _, name = entry.partition(" ")
        if kind == "outside" and Path(name).is_relative_to(inputs.root) and not os.path.isdir(name):
            yield f"on the worker they use {name} itself, and not the copy that it was sent"
        elif value != inputs.value(entry):
            yield f"they use {name}, which differs on the worker"


def _of_programs(run: TestRun) -> Iterator[str]:
    """A worker has programs of its own, and no repository. That may be why a test fails, or skips itself."""
    units = (unit for unit, entries in run.units.items() if not _NEEDS_A_PROGRAM.isdisjoint(entries))
    at_import = {unit.split(" ", 2)[2] for unit in units if unit.startswith("statement ")}
    for test in (test for test in run.results.values() if test.status != "passed"):
        used = test.footprint.union(*(run.units[entry] for entry in test.footprint & run.units.keys()))
        if test.id == WHOLE_SUITE or test.path in at_import or not _NEEDS_A_PROGRAM.isdisjoint(used):
            yield f"{test.id} did not pass on the worker, which may lack a program that it needs"


def _of_ids(run: TestRun, cargo: Cargo, redactor: Redactor) -> Iterator[str]:
    for test in run.collected:
        if redactor.mask_id(test) != test or (has_placeholder(test) and not cargo.has_private):
            yield f"the id of a test in {test.path} holds private text"


def doubt(run: TestRun, values: Mapping[str, str], cargo: Cargo, inputs: Inputs, redactor: Redactor) -> str:
    """Why the tests must run here instead. Empty if they need not."""
    for reasons in (
        _of_what_was_withheld(entries_of(run), cargo),
        _of_files(values, inputs),
        _of_programs(run),
        _of_ids(run, cargo, redactor),
    ):
        if reason := next(reasons, ""):
            return reason
    return ""
