import pytest

from assay.core.results import Frame
from assay.execution.collection import Loader
from assay.testing.baseline import survey_tests
from assay.testing.quick_rejection import first_failure, swap_for
from assay.testing.reach import Reach

SHOP = """
    -- shop.py --
    import functools

    def logged(function):
        def wrapper(*arguments):
            return function(*arguments)
        return wrapper

    class Base:
        def total(self):
            return 1

    class Cart(Base):
        __fee = 2

        @logged
        def total(self):
            return super().total() + self.__fee

        @property
        def size(self):
            return 4

    @functools.cache
    def half(n):
        return divide(n, 2)

    def divide(a, b):
        return a // b

    def rate():
        return 5

    RATE = rate()

    def shout():
        return "hi"
    -- test_shop.py --
    import subprocess, sys
    from shop import RATE, Cart, half, rate

    def test_cart():
        assert (Cart().total(), Cart().size) == (3, 4)

    def test_half():
        assert half(8) == 4

    def test_rate():
        assert rate() == RATE

    def test_child():
        assert subprocess.check_output([sys.executable, "-c", "import shop; print(shop.shout())"]) == b"HI"
"""


async def screened(workspace, old, new):
    session = workspace.open("shop.py")
    tester, snapshot, file = (await session.checks()).tester, session.snapshot, frozenset(["shop.py"])
    survey = await survey_tests(tester, snapshot, Reach(file, wide=file))
    text = snapshot.text("shop.py")
    assert old in text
    swap = swap_for("shop.py", text, text.replace(old, new))
    return swap and await first_failure(tester, snapshot, survey, swap, ())


async def test_a_failure_has_the_lines_of_the_new_text(workspace):
    failure = await screened(workspace.write(SHOP), "return divide(n, 2)", "by = 0\n    return divide(n, by)")
    assert failure.id == "test_shop.py::test_half"
    assert failure.message.startswith("ZeroDivisionError")
    assert failure.frames[1:] == (
        Frame("shop.py", 26, "half", "return divide(n, by)"),
        Frame("shop.py", 29, "divide", "return a // b"),
    )


async def test_decorated_methods_and_properties_are_swapped(workspace):
    workspace.write(SHOP)
    assert "(-1, 4) ==" in (await screened(workspace, "+ self", "- self")).message
    assert "(3, 6) ==" in (await screened(workspace, "return 4", "return 6")).message
    assert await screened(workspace, "return 4", "return 2 + 2") is None


async def test_an_edit_that_a_swap_would_misjudge_is_not_rejected(workspace):
    edits = {
        "ran at import": ("return 5", "return 6"),
        "runs in a child": ('return "hi"', 'return "HI"'),
        "new default": ("b):\n    return a // b", "b, c=1):\n    return a // b * c"),
        "new global": ("return a // b", "return a // b * ONE\nONE = 1"),
    }
    workspace.write(SHOP)
    assert {name: await screened(workspace, *edit) for name, edit in edits.items()} == dict.fromkeys(edits)


async def spare_is_ready(workspace):
    runner = (await workspace.open("shop.py").checks()).tester.state.runner
    await runner._turns._idling


@pytest.mark.cold
async def test_without_fork_a_spare_worker_has_the_suite_collected(workspace, few_repeats, monkeypatch):
    workspace.write(SHOP).flags |= {"sandbox": "copy", "fork": False}
    assert "(3, 6) ==" in (await screened(workspace, "return 4", "return 6")).message
    for old, new, values in [("+ self", "- self", "(-1, 4) =="), ("return 4", "return 7", "(3, 7) ==")]:
        await spare_is_ready(workspace)
        with monkeypatch.context() as patch:
            patch.delattr(Loader, "request")
            assert values in (await screened(workspace, old, new)).message


@pytest.mark.slow
@pytest.mark.cold
async def test_a_spare_worker_never_judges_files_that_were_saved_since(workspace, few_repeats):
    workspace.write(SHOP).flags |= {"sandbox": "copy", "fork": False}
    assert await screened(workspace, "return 4", "return 6")
    await spare_is_ready(workspace)
    tests = workspace.root / "test_shop.py"
    tests.write_text(tests.read_text().replace("Cart().size) == (3, 4)", "Cart().size % 2) == (3, 0)"))
    assert await screened(workspace, "return 4", "return 6") is None


@pytest.mark.slow
async def test_with_a_map_a_function_that_an_import_calls_is_not_swapped(workspace):
    await workspace.write(SHOP).build_map()
    for rate in (6, 7, 8):  # From the second edit of one base on, a swap is tried first.
        assert (await workspace.verify("shop.py", "return 5", f"return {rate}")).verdict == "verified"
    report = await workspace.verify("shop.py", "return 4", "return 3")
    assert (report.verdict, report.selection) == ("failed", "the likeliest to fail")


@pytest.mark.slow
async def test_with_a_map_a_setter_that_an_import_calls_is_not_swapped(workspace):
    await workspace.write("""
        -- m.py --
        class Box:
            @property
            def size(self):
                return self._size

            @size.setter
            def size(self, n):
                self._size = n * 2


        SHARED = Box()
        SHARED.size = 1
        -- test_m.py --
        from m import SHARED, Box


        def test_alike():
            box = Box()
            box.size = 1
            assert box.size == SHARED.size
    """).build_map()
    for factor in (3, 4, 5):
        assert (await workspace.verify("m.py", "n * 2", f"n * {factor}")).verdict == "verified"
