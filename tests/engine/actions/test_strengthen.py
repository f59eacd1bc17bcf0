"""Writing the missing tests: where they go, what they keep, and whole runs."""

import ast
import json

import pytest

from assay.core.snapshot import Snapshot
from assay.core.task import Request
from assay.syntax.new_tests import read_tests
from assay.workspace.files import Files
from assay.workspace.project import find_project
from assay.workspace.test_placement import place_tests
from projects import cli

TWINS = "shop/db/utils.py shop/api/utils.py"


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (f"{TWINS} tests/api/test_utils.py", ("tests/db/test_utils.py", ["tests/db/__init__.py"])),
        (f"{TWINS} tests/api/test_utils.py tests/db/test_utils.py", ("tests/db/test_utils.py", [])),
        ("shop/db/utils.py tests/test_utils.py", ("tests/test_utils.py", [])),
        ("shop/db/utils.py tests/test_cart.py", ("tests/test_utils.py", [])),
        ("shop/db/utils.py shop/cart_test.py", ("shop/utils_test.py", [])),
        (
            "shop/db/utils.py shop/db/tests/test_cart.py shop/api/tests/test_x.py",
            ("shop/db/tests/test_utils.py", []),
        ),
        ("shop/db/utils.py", ("shop/db/test_utils.py", [])),
    ],
)
def test_where_tests_go(tmp_path, files, expected):
    snapshot = Snapshot(Files(find_project(tmp_path, tmp_path)), dict.fromkeys(files.split(), ""))
    assert place_tests(snapshot, "shop/db/utils.py", "") == expected


def test_a_test_keeps_its_own_fixtures_and_constants():
    reply = (
        "PRICE = 3\nSPARE = 4\n@pytest.fixture\ndef cart():\n    return [PRICE]\n"
        "def test_total(cart):\n    assert total(cart) == 3\ndef test_other():\n    assert SPARE\n"
    )
    written = read_tests([(ast.parse(reply), reply.splitlines())], (), "from shop import total")
    text = written.added_to("", ["test_total"])
    assert [line for line in text.splitlines() if line and line[0] != " "] == [
        "import pytest",
        "from shop import total",
        "PRICE = 3",
        "@pytest.fixture",
        "def cart():",
        "def test_total(cart):",
    ]


SHOP = """
    -- shop.py --
    def shipping(total):
        if total < 0:
            raise ValueError("a total cannot be negative")
        if total < 50:
            return 5
        return 0

    class Cart:
        def __init__(self, items):
            self.items = items

        def add(self, item):
            self.items.append(item)
    -- tests/test_shop.py --
    import unittest

    from shop import Cart, shipping


    class TestShop(unittest.TestCase):
        def test_shipping(self):
            self.assertEqual((shipping(45), shipping(80)), (5, 0))

        def test_add(self):
            Cart(['a']).add('b')


    if __name__ == '__main__':
        unittest.main()
"""


def test_the_command_writes_few_tests_in_the_style_of_the_project(workspace):
    root, patient = workspace.write(SHOP).root, {"ASSAY_STRENGTH_BUDGET": "120"}
    report = json.loads(cli("strengthen", "shop.py", "--apply", "--json", cwd=root, env=patient).stdout)
    assert (report["verdict"], report["applied"], report["strength"]["pinned"]) == ("unproven", True, True), (
        report
    )
    text = (root / "tests/test_shop.py").read_text()
    assert "self.assertEqual(shipping(50), 0)" in text
    assert "with self.assertRaises(ValueError):" in text
    assert "self.assertEqual(subject.items, ['" in text
    assert 3 <= text.count("Records today's behaviour") <= 5
    assert text.endswith("unittest.main()\n")


@pytest.mark.slow
async def test_an_edit_gains_the_tests_that_it_lacks(workspace):
    workspace.flags |= {"strength": "on", "strength_budget": 120, "search_budget": 120}
    workspace.write("""
        -- m.py --
        def fee(age):
            return 2 if age < 18 else -9
        -- test_m.py --
        from m import fee

        def test_it():
            assert (fee(3), fee(9), fee(40), fee(70)) == (2, 2, 9, 9)
    """)
    fixed = await workspace.run("fix", "m.py")
    assert not fixed.report.strength.pinned
    both = await workspace.open("m.py").add_missing_tests(fixed)
    assert both.report.strength.pinned and fixed.changes[0] in both.changes
    assert "+    assert fee(18) == 9" in both.report.diff


async def test_nothing_is_written_where_nothing_is_missing(workspace):
    workspace.write(
        "-- m.py --\ndef f(a):\n    return -a\n-- test_m.py --\nimport m\ndef test_f():\n    assert m.f(2) == -2\n"
    )
    report = (await workspace.open("m.py", strength_budget=120).strengthen(Request("generate", "f"))).report
    assert (report.verdict, report.diff, report.strength.pinned) == ("clean", "", True)


@pytest.mark.slow
@pytest.mark.parametrize("base", ["(unittest.TestCase)", ""])
async def test_new_tests_join_the_function_s_own(workspace, base):
    workspace.write(f"""
        -- text.py --
        def shorten(text, most):
            return text if len(text) <= most else text[:most] + "."
        -- test_text.py --
        def test_another_matter():
            assert True
        -- test_shorten.py --
        import unittest

        from text import shorten


        class TestShortening{base}:
            def test_long(self):
                assert len(shorten("abcdef", 3)) < 6 and shorten("a", 3)
    """)
    outcome = await workspace.open("text.py", strength_budget=60).strengthen(Request("generate", "shorten"))
    (change,) = outcome.changes
    assert change.file.name == "test_shorten.py"
    (case,) = (
        node for node in ast.parse(change.new).body if not isinstance(node, ast.Import | ast.ImportFrom)
    )
    assert [method.name[:17] for method in case.body[:2]] == ["test_long", "test_shorten_case"]
