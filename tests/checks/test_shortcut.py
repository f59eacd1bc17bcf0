from assay.core.results import Frame
from assay.testing.baseline import survey_tests
from assay.testing.quick_rejection import first_failure, swap_for
from assay.testing.selection import Reach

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
