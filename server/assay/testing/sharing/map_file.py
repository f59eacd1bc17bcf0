"""The file that `assay map --export` writes: two lines of JSON, compressed with gzip.

The first line has the format's version and a checksum of the second, which has the map in the store's own encoding.
"""

import gzip
import io
import json
import re
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Any

from assay.core.errors import InputError
from assay.core.map_request import Shard
from assay.core.results import Cells, TestId
from assay.core.snapshot import digest_of
from assay.syntax.definitions import Index
from assay.testing.map import encoding, store
from assay.testing.map.records import TestMap
from assay.testing.map.shared_state import Write
from assay.testing.setups import Setup

VERSION = 1
LARGEST_FILE, LARGEST_CONTENT = 100_000_000, 500_000_000
_FORMAT = "assay-map"
_LONGEST_HEADER = 1000

Places = Mapping[str, Path]
"""Folders that lie elsewhere on each machine, by the names that stand for them in a file."""


@dataclass(frozen=True)
class ShardRun:
    """What merging must know of a shard, beyond its map."""

    shard: Shard
    ran: frozenset[TestId]
    written: frozenset[str]
    """The cells of state that its tests changed."""
    unexplained: Sequence[Write]
    """What they left otherwise than the map had it, which tests of other shards would have met."""


@dataclass(frozen=True)
class MapFile:
    setup: Setup
    test_map: TestMap
    indexes: Mapping[str, Index]
    """By the digest of their file. With them, a later version can be compared with one that is not at hand."""
    run: ShardRun | None = None
    """None if it is of the whole suite."""


def _mark(name: str) -> str:
    """As it stands in JSON. No path or id holds a null character."""
    return f"\\u0000{name}"


def _in_json(place: Path) -> str:
    return json.dumps(str(place))[1:-1]


def _without_places(text: str, places: Places) -> str:
    for name, place in sorted(places.items(), key=lambda item: len(item[1].parts), reverse=True):
        if len(place.parts) > 1 and (path := _in_json(place)) in text:
            whole_path = re.compile(rf"(?<![\w./-]){re.escape(path)}(?![\w.-])")
            text = _mark(name).join(whole_path.split(text))
    return text


def _write_run(run: ShardRun) -> object:
    return [run.shard, sorted(run.ran), sorted(run.written), run.unexplained]


def _read_run(stored: Any) -> ShardRun:
    shard, ran, written, unexplained = stored
    writes = [
        Write(name, encoding.read_cell(cell), [*map(TestId, tests)]) for name, cell, tests in unexplained
    ]
    return ShardRun(Shard(*shard), frozenset(map(TestId, ran)), frozenset(written), writes)


def pack(file: MapFile, places: Places) -> bytes:
    blobs: list[object] = []

    def put(value: object) -> str:
        blobs.append(value)
        return str(len(blobs) - 1)

    put_cells = encoding.cells_writer(put)
    content = {
        "setup": asdict(file.setup),
        "map": encoding.write_map(
            file.test_map, put, lambda records: put(encoding.write_records(records, put_cells))
        ),
        "blobs": blobs,
        "indexes": {digest: encoding.write_index(index) for digest, index in sorted(file.indexes.items())},
        "shard": file.run and _write_run(file.run),
    }
    body = _without_places(json.dumps(content, separators=(",", ":")), places).encode()
    header = {"format": _FORMAT, "version": VERSION, "records": store.FORMAT, "checksum": digest_of(body)}
    return gzip.compress(json.dumps(header).encode() + b"\n" + body, 6, mtime=0)


def _refusal(name: str, why: str) -> InputError:
    return InputError(f"{name} {why} Nothing was imported.")


def _checksum_in(line: bytes, name: str) -> str:
    header = json.loads(line)
    if header["format"] != _FORMAT:
        raise ValueError
    theirs, ours = (header["version"], header.get("records", 0)), (VERSION, store.FORMAT)
    if theirs > ours:
        raise _refusal(name, "is from a newer Assay. Upgrade Assay, or export it again with this version.")
    if theirs < ours:
        raise _refusal(
            name, "is from an older Assay, which recorded less. Export it again with this version."
        )
    return header["checksum"]


def _read_content(content: Any) -> MapFile:
    def get(key: str) -> Any:
        return content["blobs"][int(key)]

    @cache
    def get_cells(key: str) -> Cells:
        return encoding.read_cells(get(key))

    return MapFile(
        Setup(**content["setup"]),
        encoding.read_map(content["map"], get, lambda key: encoding.read_records(get(key), get_cells)),
        {digest: encoding.read_index(index) for digest, index in content["indexes"].items()},
        content["shard"] and _read_run(content["shard"]),
    )


def unpack(data: bytes, places: Places, name: str) -> MapFile:
    """`name` is for the refusal."""
    try:
        with gzip.open(io.BytesIO(data)) as stream:
            checksum = _checksum_in(stream.readline(_LONGEST_HEADER), name)
            body = stream.read(LARGEST_CONTENT + 1)
        if len(body) > LARGEST_CONTENT:
            raise _refusal(name, f"unpacks to over {LARGEST_CONTENT // 10**6} MB, the most that Assay reads.")
        if digest_of(body) != checksum:
            raise ValueError
        text = body.decode()
        for mark, place in places.items():
            text = text.replace(_mark(mark), _in_json(place))
        return _read_content(json.loads(text))
    except (
        OSError,
        EOFError,
        zlib.error,
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        RecursionError,
    ):
        raise _refusal(
            name, "is damaged, or was not made by `assay map --export`. Export it again."
        ) from None


def read_bytes(file: Path) -> bytes:
    try:
        with file.open("rb") as stream:
            data = stream.read(LARGEST_FILE + 1)
    except OSError as error:
        raise _refusal(str(file), f"cannot be read: {error.strerror}.") from None
    if len(data) > LARGEST_FILE:
        raise _refusal(str(file), f"is over {LARGEST_FILE // 10**6} MB, the most that Assay reads.")
    return data


def is_map_file(file: Path) -> bool:
    """Of any version, and even if it was cut short."""
    try:
        with gzip.open(file) as stream:
            return _FORMAT.encode() in stream.readline(_LONGEST_HEADER)
    except (OSError, EOFError, zlib.error):
        return False
