"""From the files in .github/workflows to workflows, jobs and steps."""

import re
from collections.abc import Callable, Iterator
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Any, Self, cast

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from assay.checks.workflows.values import Value, as_text
from assay.core.errors import InputError
from assay.core.snapshot import Snapshot

FOLDER = ".github/workflows"

_MOST_NODES = 100_000
"""Aliases can make a small file stand for a huge one."""
_PLAIN: dict[str, Value] = {"true": True, "false": False, "null": None, "~": None, "": None}


def _listed(value: Value) -> Value:
    return [value] if isinstance(value, str) else value


def _events(value: Value) -> Value:
    events = _listed(value)
    return dict.fromkeys(map(as_text, events)) if isinstance(events, list) else events


def _scalar_text(value: Value) -> Value:
    return value if isinstance(value, list | dict) else as_text(value)


_Text = Annotated[str, BeforeValidator(_scalar_text)]


class _Part(BaseModel):
    """A field of type `Any` may hold an expression in place of its value."""

    model_config = ConfigDict(frozen=True, extra="allow", alias_generator=lambda name: name.replace("_", "-"))

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: Value) -> Value:
        if not isinstance(given, dict):
            raise ValueError("it should be a mapping")  # noqa: TRY004 - pydantic catches no other kind.
        return {key: value for key, value in given.items() if value is not None}


class RunDefaults(_Part):
    shell: str = ""
    working_directory: _Text = ""


class Defaults(_Part):
    run: RunDefaults = RunDefaults()


class Step(_Part):
    id: _Text = ""
    name: _Text = ""
    condition: _Text = Field("", alias="if")
    run: _Text = ""
    uses: str = ""
    inputs: dict[str, Any] = Field({}, alias="with")
    env: Any = None
    shell: str = ""
    working_directory: _Text = ""
    continue_on_error: Any = False
    timeout_minutes: Any = None
    parallel: list["Step"] = []
    background: Any = False
    wait: Annotated[list[str], BeforeValidator(_listed)] = []
    wait_all: Any = False
    cancel: _Text = ""

    @model_validator(mode="before")
    @classmethod
    def _keep_bare_wait_all(cls, given: Value) -> Value:
        return given | {"wait-all": True} if isinstance(given, dict) and "wait-all" in given else given

    @model_validator(mode="after")
    def _does_one_thing(self) -> Self:
        kinds = sum(map(bool, (self.run.strip(), self.uses, self.parallel, self.only_waits)))
        # A key that is not known may be a kind of step that GitHub has added since.
        if kinds > 1 or not (kinds or self.model_extra):
            raise ValueError("a step needs either `run` or `uses`")
        return self

    @property
    def title(self) -> str:
        own = self.name or self.uses or self.run.strip().partition("\n")[0]
        return own or ("parallel" if self.parallel else next(iter(self.model_extra or ()), "wait"))

    @property
    def only_waits(self) -> bool:
        return bool(self.wait or self.wait_all or self.cancel)


class WorkflowJob(_Part):
    name: _Text = ""
    needs: Annotated[list[str], BeforeValidator(_listed)] = []
    condition: _Text = Field("", alias="if")
    runs_on: Any = None
    environment: Any = None
    strategy: Any = None
    env: Any = None
    defaults: Defaults = Defaults()
    outputs: dict[str, Any] = {}
    steps: list[Step] = []
    continue_on_error: Any = False
    timeout_minutes: Any = None
    uses: str = ""
    container: Any = None
    services: Any = None

    @model_validator(mode="after")
    def _does_something(self) -> Self:
        if not (self.steps or self.uses):
            raise ValueError("a job needs `steps` or `uses`")
        return self

    def find_service(self) -> Step | None:
        """A background step that nothing waits for, so that it may never end."""
        for number, step in enumerate(self.steps):
            named = (
                s for s in self.steps[number:] if s.wait_all or (step.id and step.id in (*s.wait, s.cancel))
            )
            if step.background and ((ending := next(named, None)) is None or ending.cancel):
                return step
        return None


class _Header(_Part):
    name: _Text = ""
    on: Annotated[dict[str, Any], BeforeValidator(_events)]


class Workflow(_Header):
    env: Any = None
    defaults: Defaults = Defaults()
    jobs: dict[str, WorkflowJob] = Field(min_length=1)

    @model_validator(mode="after")
    def _can_be_ordered(self) -> Self:
        for name, job in self.jobs.items():
            if missing := [need for need in job.needs if need not in self.jobs]:
                raise ValueError(f"{name} needs {missing[0]}, and there is no such job")
        try:
            self.in_order()
        except CycleError as error:
            raise ValueError(f"the jobs need each other: {' -> '.join(error.args[1])}") from None
        return self

    def in_order(self) -> list[str]:
        return list(TopologicalSorter({name: job.needs for name, job in self.jobs.items()}).static_order())

    def ancestors(self, name: str) -> set[str]:
        """The jobs that one needs, directly or not."""
        found: set[str] = set()
        pending = [name]
        while pending:
            fresh = set(self.jobs[pending.pop()].needs) - found
            found |= fresh
            pending += fresh
        return found

    def unknown_keys(self) -> Iterator[str]:
        parts: list[tuple[str, _Part]] = [("", self)]
        for name, job in self.jobs.items():
            parts += [
                (f"jobs.{name}.", job),
                *((f"jobs.{name}.steps.{n}.", s) for n, s in enumerate(job.steps)),
            ]
        return (place + key for place, part in parts for key in part.model_extra or ())


def _scalar(text: str) -> Value:
    """PyYAML follows YAML 1.1, where `on` is true, 3.10 is 3.1 and 1:30 is 90."""
    if text.lower() in _PLAIN:
        return _PLAIN[text.lower()]
    if re.fullmatch(r"-?(0|[1-9]\d{0,14})(\.\d{0,8}[1-9])?", text):
        return float(text) if "." in text else int(text)
    return text


def _load(text: str) -> Value:
    budget = iter(range(_MOST_NODES))

    def value_of(node: Any) -> Value:
        if next(budget, None) is None:
            raise yaml.YAMLError("it is too large")
        if node.id == "scalar":
            return node.value if node.style else _scalar(node.value)
        if node.id == "sequence":
            return [value_of(item) for item in node.value]
        mapping: dict[str, Value] = {}
        for key, item in node.value:
            if key.id != "scalar" or key.value in mapping:
                problem = f"{key.value} is given twice" if key.id == "scalar" else "a key is not text"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            mapping[key.value] = value_of(item)
        return mapping

    root = cast(Any, yaml).compose(text, yaml.BaseLoader)
    return root and value_of(root)


def parse_workflow(path: str, text: str) -> Workflow:
    try:
        return Workflow.model_validate(_load(text))
    except yaml.MarkedYAMLError as error:
        problem = f"line {error.problem_mark.line + 1 if error.problem_mark else 1}: {error.problem}"
    except yaml.YAMLError as error:
        problem = str(error).partition("\n")[0]
    except RecursionError:
        problem = "it is nested too deeply"
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        problem = ": ".join(filter(None, [place, first["msg"].removeprefix("Value error, ")]))
    raise InputError(f"{path} is not a valid workflow ({problem}). Mend it; actionlint can help.")


def workflow_files(snapshot: Snapshot) -> list[str]:
    paths = snapshot.paths()
    return sorted(path for path in paths if re.fullmatch(rf"{re.escape(FOLDER)}/[^/]+\.ya?ml", path))


def _read_header(text: str) -> Workflow | None:
    """A workflow with its events and no jobs."""
    try:
        return Workflow.model_construct(on=_Header.model_validate(_load(text)).on, jobs={})
    except (yaml.YAMLError, RecursionError, ValidationError):
        return None


def read_workflows(
    snapshot: Snapshot, starts: Callable[[Workflow], bool] = lambda _: False
) -> dict[str, Workflow]:
    """By file name. A fault in the jobs of one that will not start is not raised."""
    if not (paths := workflow_files(snapshot)):
        raise InputError(f"There is no workflow in {FOLDER}. Add one first.")
    workflows: dict[str, Workflow] = {}
    for path in paths:
        try:
            workflow = parse_workflow(path, snapshot.text(path))
        except InputError:
            if (workflow := _read_header(snapshot.text(path))) is None or starts(workflow):
                raise
        workflows[path.rpartition("/")[2]] = workflow
    return workflows
