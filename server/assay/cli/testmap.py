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
    from assay.core.events import Stage

    async def work(service: "Service", listener: "Listener") -> int:
        mapped = 0

        def progress(done: int, total: int) -> None:
            nonlocal mapped
            mapped = done
            listener(Stage("analyse", f"mapped {done} of {total} tests"))

        await service.build_map(Where(folder=Path.cwd()), None, progress)
        return mapped

    print(f"The map is up to date, after running {counted(with_service(work), 'test')}.")
