"""Reading a benchmark's file of tasks."""

import hashlib
import json
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from assay.core.errors import InputError

M = TypeVar("M", bound=BaseModel)


def _bytes(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}. Check --data.") from None


def identity(file: Path) -> str:
    return f"{file.name} {hashlib.sha256(_bytes(file)).hexdigest()}"


def _parsed(file: Path, text: bytes, line: int) -> Any:
    """`line` is where the text starts in the file."""
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        problem = f"line {line + error.lineno - 1}, column {error.colno}: {error.msg}"
    except (ValueError, RecursionError) as error:
        problem = f"from line {line}: {error}"
    raise InputError(f"{file} is not JSON lines ({problem}). Give a UTF-8 file with one task a line.")


def read_rows(file: Path, kind: type[M], name_of: Callable[[M], str]) -> list[M]:
    """The file is JSON lines, or one JSON list."""
    data = _bytes(file).removeprefix(b"\xef\xbb\xbf")
    rows: list[Any] = (
        _parsed(file, data, 1)
        if data.lstrip().startswith(b"[")
        else [_parsed(file, line, n) for n, line in enumerate(data.splitlines(), 1) if line.strip()]
    )
    found: list[M] = []
    for number, row in enumerate(rows, 1):
        try:
            found.append(kind.model_validate(row))
        except ValidationError as error:
            problem = error.errors()[0]
            place = f"the field {problem['loc'][0]}" if problem["loc"] else "its form"
            reason = problem["msg"].removeprefix("Value error, ")
            raise InputError(
                f"Task {number} of {file} does not fit this track, in {place}: {reason}. "
                "docs/dev/evals.md gives the format."
            ) from None
    if not found:
        raise InputError(f"{file} has no tasks. Check --data.")
    if repeated := [name for name, count in Counter(map(name_of, found)).items() if count > 1]:
        raise InputError(f"{file} has the task {repeated[0]} twice. Remove one.")
    return found
