"""Putting exported files into the store.

A shard's file is also kept as it came, until shards of other sources arrive. Whether its results hold depends on the
other shards, so all of them are merged anew whenever one is added.
"""

import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from assay.core.errors import InputError, cannot_write
from assay.core.map_request import Shard
from assay.core.results import TestId
from assay.core.snapshot import digest_of
from assay.core.wording import counted, listed
from assay.testing.map.inputs import Inputs
from assay.testing.map.records import TestMap
from assay.testing.map.selection import select_against_the_map
from assay.testing.map.shared_state import SharedState
from assay.testing.setups import Setup
from assay.testing.sharing.map_file import MapFile, Places, unpack
from assay.testing.sharing.merging import disturbed, merged, without_results
from assay.testing.sharing.portable import as_hints, for_here


def _family(file: MapFile) -> str:
    """The same for the shards of one run."""
    assert file.run
    sources = sorted(item for item in file.test_map.files.items() if item[0].endswith(".py"))
    return digest_of(repr((file.setup.digest, file.run.shard.total, sources)))


@dataclass(frozen=True)
class Importer:
    inputs: Inputs
    setup: Setup
    places: Places
    folder: Path
    """For the shards of this project."""

    def add(self, contents: Sequence[tuple[str, bytes]]) -> list[str]:
        """Each file comes with its name. If one is refused, none is imported. Returns what to tell the user."""
        files = [(name, data, self._read(name, data)) for name, data in contents]
        families: defaultdict[str, dict[Shard, tuple[bytes, MapFile]]] = defaultdict(dict)
        said: list[str] = []
        for name, data, file in files:
            if file.run:
                families[_family(file)][file.run.shard] = data, file
            else:
                said += self.merge([file], name)
        for family, shards in families.items():
            try:
                self.folder.mkdir(parents=True, exist_ok=True)
                with FileLock(self.folder / "lock"):
                    said += self._add_shards(self.folder / family, shards)
            except OSError as error:
                raise cannot_write(self.folder, error) from None
        return said

    def _read(self, name: str, data: bytes) -> MapFile:
        file = unpack(data, self.places, name)
        paths = [path for path in file.test_map.by_file if path in file.test_map.files]
        if 2 * sum(map(self.inputs.snapshot.has, paths)) < len(paths):
            raise InputError(
                f"{name} is of another project: most of its files are not in {self.inputs.root}. Nothing was imported."
            )
        return file

    def _add_shards(self, folder: Path, new: dict[Shard, tuple[bytes, MapFile]]) -> Iterator[str]:
        for other in self.folder.iterdir():
            if other.is_dir() and other != folder:
                shutil.rmtree(other)
        folder.mkdir(exist_ok=True)
        files = {shard.number: file for shard, (_, file) in new.items()}
        for kept in folder.iterdir():
            with suppress(InputError, ValueError):  # It is only a cache.
                if int(kept.name) not in files:
                    files[int(kept.name)] = unpack(kept.read_bytes(), self.places, kept.name)
        for shard, (data, _) in new.items():
            (folder / str(shard.number)).write_bytes(data)
        total = next(iter(new)).total
        yield from self.merge([files[n] for n in sorted(files)], f"{len(files)} of {counted(total, 'shard')}")
        if missing := [str(Shard(number, total)) for number in range(1, total + 1) if number not in files]:
            yield f"Still missing: {listed(missing)}. A check runs those tests itself."

    def merge(self, files: Sequence[MapFile], name: str) -> list[str]:
        """Store one whole record, or the shards of one. Returns what to tell the user."""
        return list(self._merge(files, name))

    def _merge(self, files: Sequence[MapFile], name: str) -> Iterator[str]:
        inputs, store = self.inputs, self.inputs.store
        for file in files:
            for digest, index in file.indexes.items():
                store.keep_index(digest, index)
        maps = [for_here(file.test_map, inputs) for file in files]
        shards = [(one, file.run) for one, file in zip(maps, files, strict=True) if file.run]
        test_map = merged(shards) if shards else maps[0]
        if difference := self.setup.difference(files[0].setup):
            self._save(as_hints(test_map, inputs.setup))
            yield (
                f"Took only the times and the order of {counted(len(test_map.tests), 'test')} from {name}. "
                f"None of the results is reused, because the tests ran under another setup: {difference}."
            )
            return
        again = set[TestId]()
        if shards:
            again = disturbed(
                SharedState(select_against_the_map(test_map, inputs)), [run for _, run in shards]
            )
        self._save(test_map := without_results(test_map, again))
        results = [record for record in test_map.tests.values() if not record.stale]
        failing = sum(record.status in ("failed", "blocked") for record in results)
        yield f"Took {counted(len(results), 'result')} from {name}{f', {failing} of them failing' if failing else ''}."
        if again:
            yield f"A check runs {counted(len(again), 'test')} again, because they may share state across shards."

    def _save(self, test_map: TestMap) -> None:
        """The store is silent about its troubles, since to a check it is only a cache."""
        snapshot, store = self.inputs.snapshot, self.inputs.store
        store.save(test_map, snapshot.digest if test_map.files == snapshot.digests else "")
        if not any(one.files == test_map.files for one in store.nearest(test_map.setup, test_map.files, "")):
            raise InputError(
                "The results could not be stored. Make room in Assay's cache folder, or set ASSAY_HOME to another."
            )
