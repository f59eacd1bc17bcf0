"""`assay map`."""

from pathlib import Path
from typing import TYPE_CHECKING

from assay.cli.terminal import with_service
from assay.core.wording import counted
from assay.service.messages import Where

if TYPE_CHECKING:
    from assay.core.events import Listener
    from assay.service.facade import Service


def build() -> None:
    """Find out which tests run which functions, so that later checks run fewer. Editors do this by themselves."""

    async def work(service: "Service", listener: "Listener") -> int:
        return await service.build_map(Where(folder=Path.cwd()), None, listener) or 0

    print(f"The map is up to date, after running {counted(with_service(work), 'test')}.")
