"""Whether the user has agreed to send a workspace's code to OpenAI.

The answers live with Assay's own data, so that a cloned repository cannot bring one with it.
"""

from pathlib import Path
from typing import Literal

from filelock import FileLock
from pydantic import BaseModel, ValidationError

from assay.core.errors import cannot_write
from assay.core.settings import Settings
from assay.workspace.folders import data_folder


class _Consents(BaseModel):
    version: Literal[1] = 1
    workspaces: dict[str, bool] = {}


def _file(settings: Settings) -> Path:
    return data_folder(settings) / "consent.json"


def _read(settings: Settings) -> _Consents:
    try:
        return _Consents.model_validate_json(_file(settings).read_bytes())
    except (OSError, ValidationError):
        # What cannot be read is not consent, so the user is asked again.
        return _Consents()


def consent_for(settings: Settings, root: Path) -> bool | None:
    """None if the user has not been asked."""
    return _read(settings).workspaces.get(str(root.resolve()))


def record_consent(settings: Settings, root: Path, allowed: bool) -> None:
    file = _file(settings)
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(file.with_suffix(".lock")):
            answers = _read(settings)
            answers.workspaces[str(root.resolve())] = allowed
            draft = file.with_suffix(".new")
            draft.write_text(answers.model_dump_json(indent=2), encoding="utf-8")
            draft.replace(file)
    except OSError as error:
        raise cannot_write(file, error) from None
