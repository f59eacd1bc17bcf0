"""The tool `check`. It is for other agents alone, since Assay's own does not write to disk."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import Field, ValidationError

from assay.core.errors import InputError
from assay.core.report import Report
from assay.core.task import CheckRequest
from assay.service.facade import Service
from assay.service.messages import CheckCall, Where
from assay.service.shared import check_shared
from assay.tools.context import Input, Tool


class CheckInput(Input):
    base: str | None = Field(None, description="Judge all since HEAD parted from this revision.")
    staged: bool = Field(False, description="Judge the index, and not the working tree.")
    strength: bool = Field(False, description="Also seed bugs in the changed lines, to see if tests notice.")


async def check(context: Any, given: CheckInput) -> Report:
    """Judge the uncommitted changes on disk with the project's own tests and checkers. Call it before you say that
    you are done. `findings` has each new failure, and what could not be proven."""
    service, folder = context
    call = CheckCall(where=Where(folder=folder), request=CheckRequest(**given.model_dump()))
    report = await check_shared(service, call, lambda _: None)
    # The caller has the change on disk, and it may be long, or hold a secret.
    return report.model_copy(update={"diff": "", "best_attempt": ""})


CHECK = Tool(check)


async def call_check(service: Service, folder: Path, arguments: Mapping[str, Any]) -> dict[str, Any]:
    try:
        given = CheckInput.model_validate(arguments)
    except ValidationError as error:
        raise InputError(
            f"Bad argument: {error.errors()[0]['msg']}. check takes base, staged and strength."
        ) from None
    return (await check((service, folder), given)).model_dump(mode="json")
