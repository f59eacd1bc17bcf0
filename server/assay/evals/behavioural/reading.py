"""Reading scenario files. docs/dev/evals.md describes the format."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from assay.core.errors import InputError
from assay.core.report import Report
from assay.core.task import Request
from assay.core.text import split_lines
from assay.evals.behavioural.checkers import refuse_if_unusable
from assay.evals.behavioural.scenario import Check, Ending, Scenario, State, Texts
from assay.evals.txtar import split_archive

EXTENSION = ".scenario"

_PROJECT_FILE = {"pyproject.toml": '[tool.pytest.ini_options]\npythonpath = ["."]\n'}
_LAYERS = ("", "earlier", "stashed", "staged", "unstaged", "buffer", "hidden", "reference", "wrong")
_REQUIRED = ("category", "request", "check", "reference", "wrong")
_OPTIONAL = ("prompt", "cursor", "choose")
_ACTIONS: Mapping[str, Literal["fix", "generate", "refine"]] = {
    "fix": "fix",
    "generate": "generate",
    "refine": "refine",
    "test": "generate",
}


def scenarios(folder: Path | None = None) -> list[Scenario]:
    """The scenarios in and below `folder`, by id, or the file that it names. By default, Assay's own."""
    folder = folder or Path(__file__).parent / "cases"
    found: dict[str, Scenario] = {}
    files = (file for file in (folder, *folder.rglob("*")) if file.suffix == EXTENSION and not file.is_dir())
    for file in sorted(files, key=lambda file: file.stem):
        try:
            if file.stem in found:
                raise ValueError("another scenario has this name")
            found[file.stem] = _scenario(file.stem, file.read_text(encoding="utf-8-sig"))
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot read the scenario {file}: {error}.") from None
    if not found:
        raise InputError(f"There is no {EXTENSION} file in {folder}. Check the path.")
    return list(found.values())


def _fields(head: str) -> dict[str, list[str]]:
    fields: dict[str, list[str]] = {}
    for line in map(str.strip, split_lines(head)):
        key, colon, value = ("#", ":", line[1:]) if line.startswith("#") else line.partition(":")
        if not line:
            continue
        if not colon or key not in ("#", *_REQUIRED, *_OPTIONAL):
            raise ValueError(f"`{line}` starts with none of {', '.join((*_REQUIRED, *_OPTIONAL))}")
        if key in fields and key not in ("#", "check", "prompt"):
            raise ValueError(f"`{key}:` is given twice")
        fields.setdefault(key, []).append(value.strip())
    if missing := [key for key in _REQUIRED if not any(fields.get(key, ()))]:
        raise ValueError(f"it has no `{missing[0]}:` line")
    return fields


def _sections(files: list[tuple[str, str]]) -> defaultdict[str, dict[str, str]]:
    layers: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for title, body in files:
        layer, _, path = title.rpartition(": ")
        if layer not in _LAYERS and not re.fullmatch(r"bug \S+", layer):
            raise ValueError(f"`{layer}` is none of {', '.join(_LAYERS[1:])} and bug NAME")
        steps = path.lower().split("/")
        if not all(re.fullmatch(r"[\w.-]*\w", step) and step != ".git" for step in steps):
            raise ValueError(f"`{path}` is not a plain path inside the project")
        if path in layers[layer]:
            raise ValueError(f"`-- {title} --` is given twice")
        layers[layer][path] = body.rstrip("\n") + "\n" if body.strip() else ""
    return layers


def _hunks(edit: str) -> Iterator[tuple[list[str], list[str]]]:
    for hunk in re.split(r"(?m)^@@[ \t]*\n", edit):
        # Editors strip the space that marks an empty line as context.
        lines = [" \n" if line == "\n" else line for line in split_lines(hunk)]
        if stray := [line for line in lines if line[0] not in " +-"]:
            raise ValueError(f"`{stray[0].strip()}` is in an edit, so it must start with +, - or a space")
        yield [ln[1:] for ln in lines if ln[0] != "+"], [ln[1:] for ln in lines if ln[0] != "-"]


def _edited(path: str, text: str, edit: str) -> str:
    lines = split_lines(text)
    for old, new in _hunks(edit):
        places = [n for n in range(len(lines)) if lines[n : n + len(old)] == old] if old else [len(lines)]
        if len(places) != 1:
            raise ValueError(f"the edit at `{old[0].strip()}` fits {path} in {len(places)} places, not one")
        lines[places[0] : places[0] + len(old)] = new
    return "".join(lines)


def _over(base: Texts, layer: Texts) -> Texts:
    """A section for a file that exists is an edit to it. Any other is a whole file."""
    return {path: _edited(path, base[path], body) if path in base else body for path, body in layer.items()}


def _state(layers: Mapping[str, Texts]) -> State:
    committed = {**_PROJECT_FILE, **layers[""]}
    staged = _over(committed, layers["staged"])
    unstaged = _over({**committed, **staged}, layers["unstaged"])
    buffers = _over({**committed, **staged, **unstaged}, layers["buffer"])
    earlier, stashed = (_over(committed, layers[name]) for name in ("earlier", "stashed"))
    return State(committed, earlier, stashed, staged, unstaged, buffers)


def _solution(stated: str, texts: Texts) -> Ending:
    """`stated` is a verdict, then any fields of the report, as in `failed model_calls=5`."""
    verdict, *words = shlex.split(stated)
    given = {key: value for key, _, value in (word.partition("=") for word in words)}
    asked = given.pop("asked", "")
    if unknown := given.keys() - Report.model_fields.keys():
        raise ValueError(f"a report has no field `{min(unknown)}`")
    try:
        report = Report.model_validate({"verdict": verdict, "message": "", "trace_id": "", **given})
    except ValidationError as error:
        raise ValueError(f"in `{stated}`, {error.errors()[0]['msg'].lower()}") from None
    return Ending(report, texts, asked)


def _request(fields: Mapping[str, list[str]], visible: Texts) -> tuple[Request, str | None, bool]:
    verb, _, target = fields["request"][0].partition(" ")
    path, _, function = target.strip().partition("::")
    if verb not in _ACTIONS:
        raise ValueError(f"the request `{verb}` is none of {', '.join(_ACTIONS)}")
    if path not in visible and (path or verb != "fix" or "cursor" in fields):
        raise ValueError("the request must name one of the project's files")
    lines = None
    if cursor := fields.get("cursor"):
        rows = [n for n, line in enumerate(split_lines(visible[path]), 1) if cursor[0] in line]
        if len(rows) != 1:
            raise ValueError(f"the cursor `{cursor[0]}` is on {len(rows)} lines of {path}, not one")
        lines = rows[0], rows[0]
    request = Request(_ACTIONS[verb], function or None, lines, "\n".join(fields.get("prompt", ())))
    return request, path or None, verb == "test"


def _scenario(name: str, text: str) -> Scenario:
    head, files = split_archive(text)
    fields, layers = _fields(head), _sections(files)
    state = _state(layers)
    visible = state.visible
    if shown := layers["hidden"].keys() & visible.keys():
        raise ValueError(f"the hidden file {min(shown)} is also in the project")
    request, path, writes_tests = _request(fields, visible)
    bugs = {key.removeprefix("bug "): _over(visible, layers[key]) for key in layers if key.startswith("bug ")}
    checks = (shlex.split(line) for line in fields["check"] if line)
    scenario = Scenario(
        id=name,
        category=fields["category"][0],
        description=" ".join(fields.get("#", ())),
        state=state,
        request=request,
        path=path,
        writes_tests=writes_tests,
        choose=next(iter(fields.get("choose", ())), None),
        checks=tuple(dict.fromkeys(Check(words[0], tuple(words[1:])) for words in checks)),
        hidden=layers["hidden"],
        bugs=bugs,
        reference=_solution(fields["reference"][0], _over(visible, layers["reference"])),
        wrong=_solution(fields["wrong"][0], _over(visible, layers["wrong"])),
    )
    for check in scenario.checks:
        refuse_if_unusable(check, scenario)
    return scenario
