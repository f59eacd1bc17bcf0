"""Results that are recorded in one clone, whole or in shards, and reused in another."""

import gzip
import json
import os
from dataclasses import replace

import pytest

from assay.core.errors import InputError
from assay.core.map_request import MapRequest, Shard
from assay.core.results import Cell, TestId
from assay.core.snapshot import digest_of
from assay.engine.actions.share_map import share_map
from assay.testing.map.impact import Impact
from assay.testing.map.records import Batch, FileRecords, Record, TestMap
from assay.testing.map.selection import Differences, Selection
from assay.testing.map.shared_state import SharedState
from assay.testing.passes import plan_of_the_whole
from assay.testing.setups import Setup
from assay.testing.sharing import map_file
from assay.testing.sharing.map_file import MapFile, ShardRun, pack, unpack
from assay.testing.sharing.merging import merged
from assay.testing.sharing.splitting import share_of
from assay.workspace.environments import environments
from assay.workspace.project import Project
from projects import Workspace, cli, commit, git, write
from repositories import check

SHOP = """
-- pyproject.toml --
-- shop.py --
RATES = {"standard": 5}


def fee(basket):
    return 0 if basket >= 50 else RATES["standard"]


def label(name):
    return name.title()


def greet():
    return "good morning, dear customer"
-- test_a.py --
import shop


def test_label():
    assert shop.label("tea") == "Tea"
-- test_b.py --
import shop


def test_greet():
    assert shop.greet()
-- test_c.py --
import shop


def test_fee():
    assert shop.fee(10) == 5
"""
REWORDED = "name.title()", "str.title(name)"


def edit(workspace, old, new, path="shop.py"):
    text = (workspace.root / path).read_text()
    assert old in text
    (workspace.root / path).write_text(text.replace(old, new))


async def assay_map(workspace, *imports, **request):
    async with workspace.open() as session:
        return " ".join(await share_map(session, MapRequest(imports, **request), lambda _: None))


async def counts(workspace, **request):
    report = await check(workspace, **request)
    return report.verdict, report.tests.ran, report.tests.reused


@pytest.fixture
def machine(workspace, tmp_path):
    """Gives the workspace as another machine has it: with a home of its own, and if asked in a clone of its own."""

    def another(name, clone=False):
        if clone:
            git(tmp_path, "clone", "-q", str(workspace.root), name)
        root = tmp_path / name if clone else workspace.root
        return Workspace(root, workspace.engine, {"home": tmp_path / f"{name}-home"})

    return another


async def test_a_clone_elsewhere_reuses_a_record_of_an_earlier_commit(workspace, machine, tmp_path):
    commit(workspace.write(SHOP).root)
    await assay_map(workspace, export=tmp_path / "map.gz")
    edit(workspace, "good morning", "good evening")
    commit(workspace.root)
    clone = machine("clone", clone=True)
    assert "Took 3 results" in await assay_map(clone, tmp_path / "map.gz")
    edit(clone, *REWORDED)
    assert await counts(clone) == ("verified", 2, 1)


@pytest.mark.slow
async def test_a_doctest_that_the_project_does_not_run_is_not_taken_for_lost(workspace, machine, tmp_path):
    """The base is loaded too, because the record is older than it."""
    doctest = 'def label(name):\n    """\n    >>> label("a")\n    \'A\'\n    """\n'
    commit(workspace.write(SHOP.replace("def label(name):\n", doctest)).root)
    await assay_map(workspace, export=tmp_path / "map.gz")
    edit(workspace, "shop.greet()", "shop.greet() != ''", "test_b.py")
    commit(workspace.root)
    await assay_map(other := machine("other"), tmp_path / "map.gz")
    edit(other, *REWORDED)
    assert await counts(other) == ("verified", 3, 1)


@pytest.mark.slow
async def test_the_file_holds_no_place_no_source_and_no_secret(workspace, machine, tmp_path, monkeypatch):
    secret = "correct-horse-41-battery"
    monkeypatch.setenv("SHOP_HOOK", secret + "-staple")
    workspace.write(f"""{SHOP}
-- .gitignore --
local.py
-- local.py --
PASSWORD_OF_THE_SHOP = "{secret}"
-- .env --
PIN={secret}
-- test_d.py --
import os
import pytest
import local

SEEN = {{}}


@pytest.mark.parametrize("value", [open(".env").read().strip(), __file__])
def test_private(value):
    SEEN[os.environ["SHOP_HOOK"]] = SEEN[value] = local
""")
    commit(workspace.root)
    await assay_map(workspace, export=tmp_path / "map.gz")
    text = gzip.decompress((tmp_path / "map.gz").read_bytes()).decode()
    digests = [digest_of((workspace.root / name).read_bytes())[:8] for name in (".env", "local.py")]
    for private in (secret, "PASSWORD_OF", "dear customer", "name.title", str(workspace.root), *digests):
        assert private not in text
    other = machine("other")
    await assay_map(other, tmp_path / "map.gz")
    assert "after running 0 tests" in await assay_map(other)
    third = machine("third")
    edit(third, "PIN", "NIP", ".env")
    await assay_map(third, tmp_path / "map.gz")
    assert "after running 2 tests" in await assay_map(third)


@pytest.mark.slow
async def test_results_of_another_setup_excuse_no_test(workspace, machine, tmp_path, monkeypatch):
    only_here = "-- conftest.py --\nimport time\n\ncollect_ignore = [] if time.timezone else ['test_c.py']\n"
    commit(workspace.write(SHOP + only_here).root)
    monkeypatch.setenv("TZ", "UTC")
    await assay_map(workspace, export=tmp_path / "map.gz")
    monkeypatch.setenv("TZ", "EST5")
    said = await assay_map(other := machine("other"), tmp_path / "map.gz")
    assert "None of the results is reused" in said and "the variable TZ" in said
    edit(other, *REWORDED)
    report = await check(other)
    assert (report.verdict, report.tests.ran, report.tests.reused) == ("verified", 3, 0)
    assert "imported results are of another" in report.whole_suite
    edit(other, "good morning", "good evening")
    assert await counts(other) == ("verified", 1, 2)


async def in_shards(machine, tmp_path, total, *imports):
    files = [tmp_path / f"shard-{number}.gz" for number in range(1, total + 1)]
    for number, file in enumerate(files, 1):
        await assay_map(machine(f"shard-{number}"), *imports, shard=Shard(number, total), export=file)
    return files


@pytest.mark.slow
async def test_a_check_runs_only_what_the_shards_lack(workspace, machine, tmp_path):
    commit(workspace.write(SHOP).root)
    first, *others = await in_shards(machine, tmp_path, 3)
    assert "Still missing: 1/3" in await assay_map(workspace, *others)
    assert "after running 1 test." in await assay_map(workspace)
    await assay_map(later := machine("later"), *others)
    assert "Took 3 results from 3 of 3 shards" in await assay_map(later, first)
    assert "after running 0 tests" in await assay_map(later)


@pytest.mark.slow
async def test_shards_that_share_a_home_run_each_test_once(workspace):
    commit(workspace.write(SHOP).root)
    for number in (1, 2, 3):
        assert "ran 1 test." in await assay_map(workspace, shard=Shard(number, 3))
    assert "after running 0 tests" in await assay_map(workspace)


EDITS = {
    "harmless": (*REWORDED, "verified"),
    "wrong": ("name.title()", "name", "failed"),
    "spoils a later file": (
        "return name.title()",
        "RATES['standard'] = 6\n    return name.title()",
        "failed",
    ),
    "skips a test": ("return name.title()", "__import__('pytest').skip()", "failed"),
    "breaks the import": ("RATES = {", "RATES = undefined | {", "failed"),
}


@pytest.mark.slow
@pytest.mark.parametrize("recorded", [False, True])
@pytest.mark.parametrize("name", EDITS)
async def test_shards_together_give_the_verdict_of_the_whole_suite(
    workspace, machine, tmp_path, name, recorded
):
    old, new, verdict = EDITS[name]
    commit(workspace.write(SHOP).root)
    earlier = [tmp_path / "map.gz"] if recorded else []
    for file in earlier:
        await assay_map(machine("trunk"), export=file)
    edit(workspace, old, new)
    await assay_map(workspace, *await in_shards(machine, tmp_path, 3, *earlier))
    report = await check(workspace)
    assert report.verdict == verdict
    assert verdict == "failed" or (report.tests.ran, report.tests.reused) == (0, 3)
    assert (await check(workspace, everything=True)).verdict == verdict


@pytest.mark.slow
async def test_a_failure_in_a_shard_is_not_cleared_by_a_pass_alone(workspace, machine, tmp_path):
    commit(workspace.write(SHOP).root)
    edit(workspace, *EDITS["spoils a later file"][:2])
    await assay_map(workspace, *await in_shards(machine, tmp_path, 1))
    assert (await check(workspace)).failing_tests == ["test_c.py::test_fee"]


@pytest.mark.slow
def test_the_command_line_refuses_bad_input_and_loses_nothing(tmp_path):
    commit(root := write(tmp_path / "shop", SHOP))
    commit(other := write(tmp_path / "other", "-- test_x.py --\ndef test_x():\n    pass\n"))
    assert "have git ignore it" in cli("map", "--export", "map.gz", cwd=root).stdout
    os.rename(root / "map.gz", good := tmp_path / "map.gz")
    (bad := tmp_path / "cut.gz").write_bytes(good.read_bytes()[:-20])
    fresh = {"ASSAY_HOME": str(tmp_path / "fresh")}
    for arguments, folder, words in [
        (["--import", good, bad], root, "cut.gz is damaged"),
        (["--import", tmp_path / "absent"], root, "cannot be read"),
        (["--import", good], other, "another project"),
        (["--export", "shop.py"], root, "is not an exported map"),
        (["--export", "absent/map.gz"], root, "no folder"),
        (["--shard", "5/4"], root, "Give K/N"),
        ([good], root, "Put --import or --export"),
    ]:
        done = cli("map", *arguments, cwd=folder, env=fresh)
        assert (done.returncode, words in done.stderr) == (2, True), done.stderr
    assert git(root, "status", "--porcelain") == ""
    assert "after running 3 tests" in cli("map", cwd=root, env=fresh).stdout


def a_map(seconds, left=None, used=None):
    """One test to a file, with its time, the state that it leaves and the entries that it uses."""
    by_file = {}
    for path, time in seconds.items():
        batch = Batch(path, left[path]) if path in (left or {}) else None
        record = Record("passed", time, "", 1, frozenset((used or {}).get(path, ["plain"])), batch)
        by_file[path] = FileRecords({TestId(f"{path}::test"): record})
    return TestMap("setup", {}, {}, by_file, tuple(TestId(f"{path}::test") for path in seconds))


def shares(test_map, total):
    nothing = frozenset()
    differences = Differences(nothing, nothing, nothing, nothing, {})
    state = SharedState(Selection(test_map, Impact(test_map, {}, nothing, nothing), differences, {}))
    found = (share_of(state, test_map.order, Shard(number, total)) for number in range(1, total + 1))
    return ["".join(sorted(test.path for test in share)) for share in found]


def test_a_file_with_new_tests_gets_a_batch_of_its_own():
    tests = [TestId(f"{path}::test") for path in "abcde"]
    plan = plan_of_the_whole(tests, a_map({"a": 1, "b": 1, "d": 1, "e": 1}))
    assert plan.also_look_after == ["b::test", "c::test"]
    assert not plan_of_the_whole(tests, TestMap()).also_look_after


def test_files_are_shared_out_by_their_times():
    assert shares(a_map({"a": 1, "b": 2, "c": 3, "d": 9, "e": 4, "f": 1}), 2) == ["ad", "bcef"]
    assert shares(a_map({"a": 1, "b": 2}), 3) == ["b", "a", ""]


def test_a_file_runs_with_the_one_whose_state_it_reads():
    left, used = {"a": {"rates/": Cell("RATES", ("fixture db",), "1", "value")}}, {"d": ["fixture db"]}
    assert shares(a_map({"a": 2, "b": 2, "c": 2, "d": 2}, left, used), 2) == ["ad", "bc"]
    assert shares(a_map({"a": 1, "b": 2, "c": 2, "d": 5}, left, used), 2) == ["ad", "abc"]


def test_a_batch_that_spans_many_files_is_written_once():
    batch = Batch("one", {"rates/": Cell("the rates", (), "1", "value")})
    test_map = a_map(dict.fromkeys("abc", 1))
    for path, records in test_map.by_file.items():
        records.tests[f"{path}::test"] = records.tests[f"{path}::test"]._replace(
            batch=batch._replace(cells={**batch.cells})
        )
    data = pack(MapFile(Setup({}, {}), test_map, {}), {})
    assert gzip.decompress(data).count(b"the rates") == 1
    assert unpack(data, {}, "it").test_map.tests == test_map.tests


def test_an_input_on_which_shards_differ_matches_nowhere():
    one = replace(
        a_map({"a": 1}), files={"same": "1", "other": "2", "extra": "3"}, values={"variable X": "x"}
    )
    two = replace(one, files={"same": "1", "other": "4"}, values={"variable X": "y", "variable Z": "z"})
    run = ShardRun(Shard(1, 2), frozenset(), frozenset(), [])
    both = merged([(one, run), (two, run)])
    assert both.files == {"same": "1", "other": "disputed", "extra": "disputed"}
    assert both.values == {"variable X": "disputed", "variable Z": "z"}


def test_a_session_that_fails_in_any_shard_is_judged_again():
    run, passed = ShardRun(Shard(1, 2), frozenset(), frozenset(), []), a_map({"a": 1})
    assert merged([(passed, run), (replace(passed, judges=("a hook",)), run)]).judges == ("a hook",)


def test_a_difference_of_setups_names_the_packages():
    files = "the files of the installed packages"
    here = Setup({"Python": "3.12.1", files: "#1"}, {"numpy": "2.1", "six": "1.0"})
    there = Setup({"Python": "3.11.7", files: "#2"}, {"numpy": "2.0", "six": "1.0", "rich": "14"})
    assert here.difference(here) == ""
    assert here.difference(there) == (
        "Python is 3.11.7 there and 3.12.1 here, numpy is 2.0 there and 2.1 here, rich is 14 there and absent here"
    )
    assert here.difference(Setup({**here.parts, files: "#2"}, here.versions)) == f"a difference in {files}"


def test_a_place_is_rewritten_only_where_it_is_a_whole_path(tmp_path):
    entries = ["outside /srv/app/x", "read tests/srv/app/x", "outside /srv/apple"]
    file = MapFile(Setup({}, {}), a_map({"a": 1}, used={"a": entries}), {})
    moved = unpack(pack(file, {"workspace": tmp_path / "/srv/app"}), {"workspace": tmp_path}, "it")
    assert moved.test_map.entered == {f"outside {tmp_path}/x", *entries[1:]}


def with_header(data, **changes):
    header, _, body = gzip.decompress(data).partition(b"\n")
    return gzip.compress(json.dumps(json.loads(header) | changes).encode() + b"\n" + body)


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda data: b"", "damaged"),
        (lambda data: data[:-1], "damaged"),
        (lambda data: data[:60] + bytes([data[60] ^ 1]) + data[61:], "damaged"),
        (lambda data: gzip.compress(b"[1]\n"), "damaged"),
        (lambda data: gzip.compress(gzip.decompress(data).replace(b"passed", b"failed")), "damaged"),
        (lambda data: with_header(data, version="two"), "damaged"),
        (lambda data: with_header(data, version=2), "newer Assay"),
        (lambda data: with_header(data, records=99), "newer Assay"),
        (lambda data: data + gzip.compress(b" " * 20_000), "unpacks to over"),
    ],
)
def test_a_bad_file_is_refused(monkeypatch, spoil, words):
    monkeypatch.setattr(map_file, "LARGEST_CONTENT", 10_000)
    data = pack(MapFile(Setup({}, {}), a_map({"a": 1}), {}), {})
    assert unpack(data, {}, "it").test_map.order == ("a::test",)
    with pytest.raises(InputError, match=words):
        unpack(spoil(data), {}, "it")


@pytest.mark.slow
async def test_a_large_file_counts_by_its_content(workspace, machine, tmp_path):
    reads = "-- test_d.py --\ndef test_data():\n    assert open('data.txt').read(1) == 'a'\n"
    (workspace.write(SHOP + reads).root / "data.txt").write_text("a" * 2_000_000)
    commit(workspace.root)
    await assay_map(workspace, export=tmp_path / "map.gz")
    assert "after running 0" in await assay_map(
        machine("clone", clone=True), tmp_path / "map.gz", export=tmp_path / "2.gz"
    )
    (workspace.root / "data.txt").write_text("b" * 2_000_000)
    assert (await check(workspace)).failing_tests == ["test_d.py::test_data"]


@pytest.mark.slow
async def test_a_new_work_tree_reuses_the_results_of_the_others(workspace, tmp_path):
    commit(workspace.write(SHOP).root)
    await assay_map(workspace)
    git(workspace.root, "worktree", "add", "-q", str(tmp_path / "tree"))
    edit(tree := Workspace(tmp_path / "tree", workspace.engine, {}), *REWORDED)
    assert await counts(tree) == ("verified", 1, 2)


@pytest.mark.parametrize(
    ("name", "text", "is_used"),
    [
        ("shop.pth", "{}/src", True),
        ("shop.pth", "{}/lib", False),
        ("__editable___shop_finder.py", "MAPPING: dict[str, str] = {{'shop': '{}/shop'}}", True),
        ("__editable___shop_finder.py", "MAPPING: dict[str, str] = {{'shop': '{}/lib/shop'}}", False),
    ],
)
def test_a_work_tree_borrows_an_environment_unless_other_code_would_run(tmp_path, name, text, is_used):
    commit(main := write(tmp_path / "main", SHOP))
    git(main, "worktree", "add", "-q", str(tree := tmp_path / "tree"))
    write(
        main / ".venv", f"-- pyvenv.cfg --\n-- lib/python3.12/site-packages/{name} --\n{text.format(main)}\n"
    )
    assert [place for place, _ in environments(Project(tree, tree))] == ([main / ".venv"] if is_used else [])


REGISTRY = """
-- app.py --
import pygments.lexers


def register():
    assert "csv" not in pygments.lexers.LEXERS, "csv is already registered"
    pygments.lexers.LEXERS["csv"] = ()


def export():
    return "a,b"
-- test_a.py --
import time

import app


def test_starts():
    time.sleep(1)
    app.register()
-- test_b.py --
import app


def test_exports():
    assert app.export()
"""


@pytest.mark.slow
async def test_a_key_that_a_library_now_gets_twice_fails(workspace):
    await workspace.write(REGISTRY).build_map()
    report = await workspace.verify("app.py", 'return "a,b"', 'return register() or "a,b"')
    assert report.verdict == "failed" and "already registered" in report.message


@pytest.mark.slow
async def test_a_key_that_two_shards_add_is_added_in_one_process_too(workspace, machine, tmp_path):
    commit(workspace.write(REGISTRY + "-- test_c.py --\ndef test_other():\n    pass\n").root)
    await assay_map(machine("trunk"), export=(record := tmp_path / "map.gz"))
    edit(workspace, 'return "a,b"', 'return register() or "a,b"', "app.py")
    await assay_map(workspace, *await in_shards(machine, tmp_path, 3, record))
    assert (await check(workspace)).verdict == "failed"
