"""A worker's copy of a workspace, and the contents that it has been sent, each kept once under its digest."""

import os
import shutil
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from assay.core.snapshot import digest_of
from assay.execution.mirror import remove
from assay.testing.cluster.shipment import Shipment, ShippedFile
from assay.workspace.writing import write_whole

_LIFETIME = 7 * 86_400


class Contents:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        for file in folder.iterdir():
            with suppress(OSError):  # Another worker may be pruning too.
                if file.stat().st_mtime < time.time() - _LIFETIME:
                    file.unlink()

    def lacking(self, digests: Iterable[str]) -> list[str]:
        return sorted(set(digests).difference(os.listdir(self.folder)))

    def add(self, contents: Iterable[bytes]) -> None:
        for data in contents:
            write_whole(self.folder / digest_of(data), data)


class Checkout:
    def __init__(self, root: Path, contents: Contents) -> None:
        self.root, self._contents = root, contents
        self._files: dict[str, ShippedFile] = {}
        self._shape: object = None

    def sync(self, shipment: Shipment) -> list[str]:
        """Make it hold exactly the shipment's files. If some contents are lacking, it only returns their digests."""
        shape = shipment.folders, shipment.links, shipment.files.keys()
        held = self._files if shape == self._shape else {}
        new = {path: file for path, file in shipment.files.items() if held.get(path) != file}
        if lacking := self._contents.lacking(file.digest for file in new.values()):
            return lacking
        self._shape = None  # Until it is whole again.
        if not held:
            remove(self.root)
            for folder in ("", *shipment.folders):
                (self.root / folder).mkdir(parents=True, exist_ok=True)
        for path, file in new.items():
            (self.root / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(self._contents.folder / file.digest, self.root / path)
            (self.root / path).chmod(0o755 if file.is_executable else 0o644)
        for path, target in shipment.links.items() if not held else ():
            if not os.path.lexists(self.root / path):
                (self.root / path).symlink_to(self.moved(target, shipment))
        self._files, self._shape = dict(shipment.files), shape
        return []

    def moved(self, text: str, shipment: Shipment) -> str:
        """With this copy in place of the sender's workspace."""
        return text.replace(shipment.root, str(self.root))
