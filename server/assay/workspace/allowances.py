"""What the user has allowed each workspace's tests, kept in their own configuration, where no clone can bring it."""

from codecs import BOM_UTF8
from collections.abc import Generator, Iterable
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from assay.core.allowance import FIRST_PORT, Allowance, is_need
from assay.core.errors import InputError
from assay.workspace.folders import config_file


class _Answers(BaseModel):
    allowed: list[str] = []
    declined: list[str] = []
    unattended: bool = False


class _Stored(BaseModel):
    version: Literal[1] = 1
    workspaces: dict[str, _Answers] = {}


def _file() -> Path:
    return config_file().with_name("allowed.json")


def _read() -> _Stored:
    try:
        return _Stored.model_validate_json(_file().read_bytes().removeprefix(BOM_UTF8))
    except (FileNotFoundError, NotADirectoryError):
        return _Stored()
    except OSError as error:
        raise InputError(f"Cannot read {_file()}: {error.strerror}.") from None
    except ValidationError as error:
        if (problem := error.errors()[0])["type"] == "json_invalid":
            raise InputError(f"Cannot read {_file()}. {problem['msg']}. Correct it, or delete it.") from None
        raise InputError(
            f"Cannot read {_file()}: it is damaged, or from a newer Assay. Upgrade Assay, or delete that file."
        ) from None


def _answers(root: Path) -> _Answers:
    return _read().workspaces.get(str(root), _Answers())


def allowance_for(root: Path) -> Allowance:
    answers = _answers(root)
    return Allowance(frozenset(filter(is_need, answers.allowed)), answers.unattended)


def unanswered(root: Path, needs: Iterable[str]) -> list[str]:
    """Those that the user has neither allowed nor declined."""
    answers = _answers(root)
    return sorted(set(needs).difference(answers.allowed, answers.declined))


@contextmanager
def _changing() -> Generator[_Stored]:
    from filelock import FileLock

    file = _file()
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(file.with_suffix(".lock")):
            stored = _read()
            yield stored
            draft = file.with_suffix(".new")
            draft.write_text(stored.model_dump_json(indent=2), encoding="utf-8")
            draft.replace(file)
    except OSError as error:
        raise InputError(f"Cannot write {file}: {error.strerror}. Make its folder writable.") from None


def record_answer(root: Path, needs: Iterable[str], allowed: bool, unattended: bool | None = None) -> None:
    given = set(needs)
    if wrong := sorted(need for need in given if not is_need(need)):
        raise InputError(
            f"{wrong[0]!r} cannot be allowed. Give a port from {FIRST_PORT} to 65535, "
            "the full path of a Unix socket, or the name of a variable."
        )
    with _changing() as stored:
        answers = stored.workspaces.setdefault(str(root), _Answers())
        yes, no = set(answers.allowed) - given, set(answers.declined) - given
        (yes if allowed else no).update(given)
        answers.allowed, answers.declined = sorted(yes), sorted(no)
        if unattended is not None:
            answers.unattended = unattended


def forget_answers(root: Path) -> None:
    with _changing() as stored:
        stored.workspaces.pop(str(root), None)
