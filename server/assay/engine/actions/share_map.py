"""`assay map`: importing results, recording the suite or a shard of it, and exporting."""

import asyncio
from dataclasses import replace
from pathlib import Path

from assay.checks.testing.probes import probes_for
from assay.checks.testing.regression import wish_for
from assay.core.errors import InputError
from assay.core.events import Event, Listener, Noticed
from assay.core.goal import Goal
from assay.core.map_request import MapRequest, Shard
from assay.core.results import TestRun
from assay.core.snapshot import digest_of
from assay.core.task import CheckRequest
from assay.core.wording import counted
from assay.engine.session import Session
from assay.execution.runner import NO_BUDGET
from assay.testing.affected import AffectedRun, Wish
from assay.testing.map.records import TestMap
from assay.testing.sharing.importing import Importer
from assay.testing.sharing.map_file import MapFile, is_map_file, pack, read_bytes
from assay.testing.sharing.portable import for_export, places_of
from assay.testing.sharing.shards import record_shard, refuse_if_unusable
from assay.testing.tester import Tester
from assay.workspace.files import Files
from assay.workspace.folders import cache_folder
from assay.workspace.git import find_repository
from assay.workspace.uncommitted import uncommitted_change
from assay.workspace.writing import write_whole


def _check_destination(file: Path) -> None:
    """Before the tests run, so that a slip of the keys costs neither their time nor a file."""
    if not file.parent.is_dir():
        raise InputError(f"Cannot export to {file}: there is no folder {file.parent}.")
    if file.exists() and not (file.is_file() and (file.stat().st_size == 0 or is_map_file(file))):
        raise InputError(f"{file} is there already, and is not an exported map. Choose another name.")


def _strays(session: Session, request: MapRequest) -> list[str]:
    files = (file.resolve() for file in (*request.imports, *filter(None, [request.export])))
    paths = [session.relative(file) for file in files if file.is_relative_to(session.root)]
    disk = Files(session.project)
    return [
        f"A check would take {path} for part of your change. Move it out of the workspace, or have git ignore it."
        for path in paths
        if not disk.is_ignored(path)
    ][:1]


async def _record_all(session: Session, tester: Tester, wish: Wish) -> TestRun:
    snapshot = session.snapshot
    affected = await asyncio.to_thread(AffectedRun, tester, snapshot, await tester.select(snapshot), wish)
    run = await affected.run()
    await affected.save()
    return run


async def _map_to_export(session: Session, tester: Tester, run: TestRun) -> TestMap:
    refuse_if_unusable(run)
    test_map = (await tester.select(session.snapshot)).test_map
    if test_map.files != session.snapshot.digests or test_map.foreign:
        raise InputError(
            "There is nothing to export: a file was saved while the tests ran, or Assay's cache folder is full."
        )
    return test_map


async def _wish_of_the_check(session: Session, tester: Tester, base: str | None) -> Wish:
    """A shard notes which changed lines its tests run, or the check would have to run them again for its proof."""
    if base is None and not find_repository(session.root):
        return Wish()
    change = await asyncio.to_thread(uncommitted_change, session.root, session.snapshot, CheckRequest(base))
    if not change.files:
        return Wish()
    wish = await wish_for(change, Goal(), tester, await asyncio.to_thread(probes_for, change))
    return replace(wish, extra=frozenset())


async def _shard_file(tester: Tester, importer: Importer, shard: Shard, wish: Wish) -> MapFile:
    test_map, run = await record_shard(tester, importer.inputs.snapshot, shard, wish)
    return await asyncio.to_thread(for_export, test_map, importer.inputs, importer.setup, run)


async def _record_shard(
    tester: Tester, importer: Importer, shard: Shard, wish: Wish
) -> tuple[MapFile, list[str]]:
    file = await _shard_file(tester, importer, shard, wish)
    assert file.run
    said = [f"Shard {shard} ran {counted(len(file.run.ran), 'test')}."]
    if judges := file.test_map.judges:
        said.append(f"A check will still run the whole suite, because {judges[0]} judges the session.")
    return file, said


async def _begin_on_the_cluster(tester: Tester, importer: Importer) -> list[str]:
    """Without a record, a run knows of no files that are independent. Shards find that out afterwards."""
    snapshot = importer.inputs.snapshot
    test_map = (await tester.select(snapshot)).test_map
    if (test_map.by_file and not test_map.foreign) or not (
        spread := await tester.on_cluster(snapshot)
    ).is_remote:
        return []
    total = spread.lanes
    jobs = (
        _shard_file(spread.in_lane(lane), importer, Shard(lane + 1, total), Wish()) for lane in range(total)
    )
    said = await asyncio.to_thread(importer.merge, await asyncio.gather(*jobs), "the cluster")
    tester.forget_selection(snapshot)
    return said[:1]


async def _record(session: Session, tester: Tester, importer: Importer, request: MapRequest) -> list[str]:
    wish = await _wish_of_the_check(session, tester, request.base) if request.shard else Wish()
    if request.everything:
        wish = replace(wish, whole_suite="--all was given", in_one_process=True)
    if request.shard:
        file, said = await _record_shard(tester, importer, request.shard, wish)
    else:
        said = [] if request.everything else await _begin_on_the_cluster(tester, importer)
        run = await _record_all(session, tester, wish)
        said.append(f"The map is up to date, after running {counted(len(run.results), 'test')}.")
        if not request.export:
            return said
        test_map = await _map_to_export(session, tester, run)
        file = await asyncio.to_thread(for_export, test_map, importer.inputs, importer.setup)
    data = await asyncio.to_thread(pack, file, importer.places)
    if not request.export:
        return said + await asyncio.to_thread(importer.add, [("this shard", data)])
    write_whole(request.export, data)
    return [*said, f"Wrote {request.export}, {max(len(data) // 1000, 1):,} kB."]


async def share_map(session: Session, request: MapRequest, listener: Listener) -> list[str]:
    """Returns what to tell the user."""
    said: list[str] = []

    def listen(event: Event) -> None:
        if isinstance(event, Noticed):
            said.append(event.message)
        listener(event)

    if request.export:
        _check_destination(request.export)
    contents = [(str(file), read_bytes(file)) for file in request.imports]
    tester = (await session.checks(NO_BUDGET, listen)).tester
    state, snapshot = tester.state, session.snapshot
    folder = cache_folder(session.settings) / "shards" / digest_of(str(session.project.folder))[:16]
    setup = await asyncio.to_thread(state.setup, snapshot, tester.limits.allowed)
    importer = Importer(tester.inputs(snapshot), setup, places_of(state), folder)
    said.extend(await asyncio.to_thread(importer.add, contents))
    if request.records:
        said.extend(await _record(session, tester, importer, request))
    return [*map(session.redactor.redact, dict.fromkeys([*said, *_strays(session, request)]))]
