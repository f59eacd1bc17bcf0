"""A test that a change does not reach can still be spoilt by the state that another test now leaves."""

import shutil
import sys
import venv
from pathlib import Path

import pytest

from assay.testing.affected import AffectedRun

TEMPLATE = """
-- pool.py --
import collections, contextvars, itertools, threading


class Slotted:
    __slots__ = ("value",)


def counter():
    n = 0

    def step(by):
        nonlocal n
        n += by
        return n

    return step


ROWS, NUMBERS, QUEUE = {{}}, itertools.count(), collections.deque()
BOX, STEP, LOCAL, VARIABLE = Slotted(), counter(), threading.local(), contextvars.ContextVar("v", default=0)
BOX.value = 0
-- shop.py --
{imports}
import pool


def act(shared):
    return {before}
-- conftest.py --
import pytest
{imports}


@pytest.fixture(scope="session")
def shared():
    return {fixture}
-- test_a.py --
import shop


def test_acts(shared):
    shop.act(shared)
-- test_b.py --
{imports}
import pool


def test_bystander():
    assert 1


def test_later(shared):
    assert {later}
"""


def case(imports, after, later, before="None", fixture="None"):
    text = TEMPLATE.format(imports=f"import {imports}", before=before, later=later, fixture=fixture)
    return pytest.param(text, f"return {before}", f"return {after}", id=after[:40])


MEMORY = "(lambda db: (db.execute('create table t (x)'), db)[1])(sqlite3.connect(':memory:'))"


@pytest.mark.sample(3)
@pytest.mark.parametrize(
    ("project", "old", "new"),
    [
        case("os", "pool.ROWS.update(a=1)", "not pool.ROWS"),
        case("os", "pool.ROWS.update(a=2)", "pool.ROWS == {'a': 1}", before="pool.ROWS.update(a=1)"),
        case("os", "0", "pool.ROWS", before="pool.ROWS.update(a=1)"),
        case("os", "next(pool.NUMBERS)", "next(pool.NUMBERS) == 0"),
        case("os", "pool.QUEUE.append(1)", "not pool.QUEUE"),
        case("os", "setattr(pool.BOX, 'value', 1)", "not pool.BOX.value"),
        case("os", "pool.STEP(1)", "pool.STEP(0) == 0"),
        case("os", "setattr(pool.LOCAL, 'x', 1)", "not hasattr(pool.LOCAL, 'x')"),
        case("os", "pool.VARIABLE.set(1)", "not pool.VARIABLE.get()"),
        case("os", "os.environ.update(MODE='x')", "'MODE' not in os.environ"),
        case("os", "open('left.txt', 'w').close()", "not os.path.exists('left.txt')"),
        case("os", "shared[0].append(1)", "shared == [[]]", fixture="[[]]"),
        case("logging", "logging.getLogger('x').setLevel(50)", "logging.getLogger('x').isEnabledFor(30)"),
        case("mimetypes", "mimetypes.add_type('a/b', '.txt')", "mimetypes.guess_type('a.txt')[0] != 'a/b'"),
        case("csv", "csv.register_dialect('x')", "'x' not in csv.list_dialects()"),
        case("decimal", "setattr(decimal.getcontext(), 'prec', 3)", "decimal.getcontext().prec == 28"),
        case("random", "random.seed(2)", "round(random.random(), 3) == 0.134", before="random.seed(1)"),
        case(
            "sqlite3",
            "shared.execute('insert into t values (1)')",
            "not [*shared.execute('select * from t')]",
            fixture=MEMORY,
        ),
        case(
            "numpy",
            "numpy.random.seed(2)",
            "round(numpy.random.rand(), 3) == 0.417",
            before="numpy.random.seed(1)",
        ),
        case("numpy", "shared.fill(1)", "not shared.any()", fixture="numpy.zeros(50_000)"),
        case("numpy", "numpy.set_printoptions(precision=2)", "numpy.get_printoptions()['precision'] == 8"),
        case(
            "yaml",
            "yaml.SafeLoader.add_constructor('!x', len)",
            "'!x' not in yaml.SafeLoader.yaml_constructors",
        ),
    ],
)
async def test_state_that_a_test_now_leaves_otherwise_brings_in_its_readers(workspace, project, old, new):
    if "numpy" in project or "yaml" in project:
        workspace.flags |= {"python": sys.executable, "test_command": "pytest --disable-plugin-autoload"}
    assert await workspace.write(project).build_map() == 3
    assert (await workspace.verify("shop.py", old, new)).failing_tests == ["test_b.py::test_later"]


async def test_state_that_is_left_as_before_brings_in_nothing(workspace):
    slow = "\n\ndef test_slow():\n    import time\n    time.sleep(0.5)\n"
    project, old, _ = case("os", "0", "'MODE' in os.environ", before="os.environ.update(MODE='x')").values
    await workspace.write(project + slow).build_map()
    report = await workspace.verify("shop.py", old, "return os.environ.update({'MODE': 'x'})")
    assert (report.verdict, report.tests.ran, report.tests.reused) == ("verified", 1, 3)


QUOTA = """
-- shop.py --
SPENT = []


def spend(amount):
    SPENT.append(amount)
    return sum(SPENT) <= 5


def find():
    return spend(1)


def stock():
    return spend(1)
-- test_shop.py --
import shop


def test_first():
    assert shop.stock()


def test_find():
    assert shop.find()


def test_last():
    assert shop.stock()
"""


@pytest.mark.slow
async def test_a_test_that_now_leaves_what_an_earlier_one_left_is_run_after_it(workspace):
    earlier = "def test_first():\n    m.ROWS.append(1)\n    time.sleep(0.4)\n"
    await workspace.write(f"""-- m.py --
ROWS = []


def f(rows):
    return 1
-- test_a.py --
import time
import m


{earlier}
-- test_b.py --
import m


def test_f():
    assert m.f(m.ROWS)


def test_count():
    assert len(m.ROWS) < 2
""").build_map()
    report = await workspace.verify("m.py", "return 1", "return rows.append(1) or 1")
    assert report.failing_tests == ["test_b.py::test_count"]


@pytest.mark.slow
async def test_a_test_that_spoils_an_object_of_a_module_that_it_never_imports(workspace):
    await workspace.write("""
        -- hub.py --
        import weakref

        LAMPS = weakref.WeakSet()


        class Lamp:
            def __init__(self):
                self.is_on = True
                LAMPS.add(self)


        def switch(is_on=True):
            for lamp in LAMPS:
                lamp.is_on = is_on
        -- hall.py --
        from hub import Lamp

        LAMP = Lamp()
        -- test_a.py --
        import hub


        def test_switch():
            hub.switch()
        -- test_b.py --
        import hall


        def test_hall():
            assert hall.LAMP.is_on
    """).build_map()
    report = await workspace.verify("hub.py", "is_on=True", "is_on=False")
    assert report.failing_tests == ["test_b.py::test_hall"]


@pytest.mark.slow
async def test_a_failure_that_takes_an_earlier_test_and_a_later_one(workspace):
    await workspace.write(QUOTA).build_map()
    report = await workspace.verify("shop.py", "find():\n    return spend(1)", "find():\n    return spend(4)")
    assert report.failing_tests == ["test_shop.py::test_last"]


async def test_a_fixtures_teardown_belongs_to_the_tests_that_use_it(workspace):
    workspace.write("""
        -- db.py --
        def close(name):
            return name
        -- test_db.py --
        import pytest
        import db


        @pytest.fixture(scope="module")
        def connection():
            yield
            assert db.close("db")


        def test_uses(connection):
            assert 1


        def test_last():
            assert 1
        -- test_unit.py --
        import db


        def test_close():
            assert db.close("file")
    """)
    await workspace.build_map()
    assert (await workspace.verify("db.py", "return name", 'return name != "db"')).verdict == "failed"


async def test_cases_with_one_id_are_all_run(workspace):
    workspace.write("""
        -- m.py --
        def join(a, b):
            return a + b
        -- test_m.py --
        import pytest
        import m


        @pytest.mark.parametrize("b", ["c", "b-c"])
        @pytest.mark.parametrize("a", ["a-b", "a"])
        def test_join(a, b):
            assert m.join(a, b) == a + b
    """)
    assert (await workspace.verify("m.py", "a + b", "''.join([a, b])")).tests.passed == 4
    assert (
        await workspace.verify("m.py", "a + b", "a + b if (a, b) != ('a', 'b-c') else ''")
    ).verdict == "failed"


NATIVE = """
-- rates.bin --
1
-- other.bin --
2
-- test_native.py --
import ctypes, subprocess


def test_by_c():
    libc = ctypes.CDLL(None)
    buffer = ctypes.create_string_buffer(1)
    libc.read(libc.open(b"rates.bin", 0), buffer, 1)
    assert buffer.raw == b"1"


def test_by_a_program():
    assert subprocess.check_output(["cat", "other.bin"]).startswith(b"2")
"""


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("cat"), reason="needs inotify")
@pytest.mark.parametrize(
    ("path", "old", "test"), [("rates.bin", "1", "by_c"), ("other.bin", "2", "by_a_program")]
)
async def test_a_file_that_python_does_not_open_is_an_input_too(workspace, path, old, test):
    await workspace.write(NATIVE).build_map()
    assert (await workspace.verify(path, old, "9")).failing_tests == [f"test_native.py::test_{test}"]
    assert (await workspace.verify(path, old, f"{old}0")).verdict == "verified"


SPARE_NORMAL = """
-- conftest.py --
import random

random.seed(0)
-- m.py --
import random


def noise():
    return random.gauss(0, 1)


def quiet():
    return 0
-- test_m.py --
import time

import m


def test_first():
    m.noise()


def test_quiet():
    m.quiet()


def test_spare_number():
    assert round(m.noise(), 3) == -1.397


def test_far():
    time.sleep(2)
"""


@pytest.mark.slow
async def test_the_number_that_gauss_keeps_is_part_of_the_generator(workspace):
    await workspace.write(SPARE_NORMAL).build_map()
    assert (await workspace.verify("m.py", "return 0", "return noise()")).verdict == "failed"
    report = await workspace.verify("m.py", "(0, 1)", "(0, 1.0)")
    assert report.verdict == "verified" and report.tests.reused


def with_a_slow_caller(first, act, later):
    """`test_slow` is affected and leaves nothing. The gap after it puts a look between it and `test_acts`."""
    return f"""
-- pool.py --
ROWS, SWITCHES = [], []
-- shop.py --
import pool


def act(is_wanted):
    if is_wanted and {act}:
        pool.ROWS.extend([])
-- test_a.py --
import time
import pool, shop


def test_slow():
    shop.act(False)
    {first}
    time.sleep(0.7)


def test_gap():
    pass


def test_acts():
    shop.act(True)
-- test_b.py --
import time
import pool


def test_later():
    time.sleep(0.4)
    assert {later}
"""


@pytest.fixture
def passes(monkeypatch):
    """The names of the tests that each pass on the head has run."""
    found, run_pass = [], AffectedRun._run_pass

    async def noted(self, *arguments, **options):
        await run_pass(self, *arguments, **options)
        found.append([test.rpartition("::")[2] for run in self.runs for test in run.results])

    monkeypatch.setattr(AffectedRun, "_run_pass", noted)
    return found


@pytest.mark.slow
async def test_a_second_pass_leaves_out_the_tests_that_left_nothing_new(workspace, passes):
    await workspace.write(with_a_slow_caller("pass", "True", "len(pool.ROWS) < 2")).build_map()
    passes.clear()
    report = await workspace.verify("shop.py", "extend([])", "extend([1])")
    assert passes == [["test_slow", "test_acts"], ["test_acts", "test_later"]]
    assert (report.verdict, report.tests.ran, report.tests.reused) == ("verified", 3, 1)
    assert (await workspace.verify("shop.py", "extend([])", "extend([1])")).tests.ran == 0
    report = await workspace.verify("shop.py", "extend([])", "extend([1, 2])")
    assert report.failing_tests == ["test_b.py::test_later"]


@pytest.mark.slow
async def test_a_writer_that_needs_a_test_that_was_left_out_runs_with_it_again(workspace, passes):
    switch = "getattr(__import__('pool'), 'SWITCH' + 'ES')"
    project = with_a_slow_caller("pool.SWITCHES.append(1)", switch, "not pool.ROWS")
    await workspace.write(project).build_map()
    report = await workspace.verify("shop.py", "extend([])", "extend([1])")
    assert ["test_acts", "test_later"] in passes
    assert report.failing_tests == ["test_b.py::test_later"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("written", "later"),
    [("[sum(pool.SWITCHES)]", "sum(pool.ROWS) < 10"), ("[1]", "not (pool.ROWS and pool.SWITCHES)")],
)
async def test_a_second_pass_keeps_a_test_whose_state_the_others_could_read(workspace, written, later):
    await workspace.write(with_a_slow_caller("pool.SWITCHES.append(50)", "True", later)).build_map()
    report = await workspace.verify("shop.py", "extend([])", f"extend({written})")
    assert report.failing_tests == ["test_b.py::test_later"]


MEMO = """
-- shop.py --
import library


def kind():
    return library.kind_of("a")
-- test_a.py --
import shop


def test_kind():
    assert shop.kind()
-- test_b.py --
import time
import library


def test_later():
    time.sleep(0.4)
    assert {later}
"""
LIBRARY = """
_kinds = {}


def kind_of(key):
    if key not in _kinds:
        _kinds[key] = type(key)
    return _kinds[key]
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("more", "later", "expected"),
    [
        ("", "library.kind_of('b')", ("verified", 1)),
        ("def knows(key):\n    return key in _kinds\n", "not library.knows('b')", ("failed", 2)),
    ],
)
async def test_a_new_key_of_a_library_counts_unless_it_is_in_a_memo(
    workspace, tmp_path, more, later, expected
):
    venv.create(tmp_path / "env", symlinks=True)
    (packages,) = (tmp_path / "env").glob("lib/*/site-packages")
    (packages / "library.py").write_text(LIBRARY + more)
    (packages / "pytest.pth").write_text(str(Path(pytest.__file__).parents[1]))
    workspace.flags |= {
        "python": str(tmp_path / "env/bin/python"),
        "test_command": "pytest --disable-plugin-autoload",
    }
    await workspace.write(MEMO.format(later=later)).build_map()
    report = await workspace.verify("shop.py", '"a"', '"b"')
    assert (report.verdict, report.tests.ran) == expected
