"""Edits outside function bodies. Each costs only its users, and each that breaks a test is caught."""

import pytest

from assay.core.change import Change
from assay.testing.affected import AffectedRun, Wish

SHOP = '''
-- README.md --
A shop.
-- shop/__init__.py --
from shop.prices import *
-- shop/prices.py --
import logging

__all__ = ["gross", "RATE"]

log = logging.getLogger(__name__)
RATE = 2
LIMIT = RATE * 10
TABLE = {"double": lambda n: n * RATE}


def gross(net, extra=0):
    """The price with tax."""
    return net * RATE + extra


def capped(n):
    return min(n, LIMIT)


def label(n):
    return str(n)


def half(n: int):
    return n / 2


STEPS = [half, label]
-- shop/carts.py --
from dataclasses import dataclass


class Base:
    size = 1

    def total(self):
        return self.size

    def describe(self):
        return "base"


class Cart(Base):
    def count(self):
        return 0


@dataclass
class Line:
    name: str
    amount: int = 1
-- shop/formats.py --
WRITERS = {}


def key_for(function):
    return function.__name__.removeprefix("write_")


def writer(function):
    WRITERS[key_for(function)] = function
    return function


def find(name):
    return WRITERS.get(name)
-- shop/writers.py --
from shop.formats import writer


@writer
def write_text():
    return "text"
-- shop/html.py --
from shop.formats import writer


@writer
def write_html():
    return "html"
-- shop/couriers.py --
class Courier:
    known = {}
    days = 1

    def __init_subclass__(cls):
        Courier.known[cls.__name__] = cls

    def __init__(self):
        self.log = []

    def wait(self):
        return self.days


class Post(Courier):
    days = 3


def courier(name):
    return Courier.known[name]()
-- tests/test_couriers.py --
from shop.couriers import courier


def test_courier():
    assert courier("P" + "ost") and courier("P" + "ost").wait() == 3
-- shop/optional.py --
import os

try:
    import shop.speedups as speedups
except ImportError:
    speedups = None


def parse_size():
    return int("1")


try:
    parse_size()
    IS_SIZED = True
except ValueError:
    IS_SIZED = False


def has_banner():
    return os.path.exists("banner.txt")


def themes():
    return sorted(os.listdir("themes"))
-- themes/dark.txt --
-- tests/conftest.py --
import pytest

import shop.writers


@pytest.fixture
def amount():
    return 3
-- tests/test_prices.py --
import inspect

import shop
from shop import prices


def test_gross(amount):
    assert shop.gross(amount) == 6


def test_capped():
    assert prices.capped(50) == 20


def test_label():
    assert prices.label(1) == "1"


def test_hints():
    assert "int" in str(inspect.signature(prices.STEPS[0]))


def test_step():
    assert prices.STEPS[0](2) == 1


def test_table():
    assert prices.TABLE["double"](2) == 4


def test_help():
    assert shop.gross.__doc__.startswith("The price")
-- tests/test_carts.py --
from shop.carts import Base, Cart, Line


def test_total():
    assert Cart().total() == 1


def test_truth():
    assert Cart()


def test_base():
    assert Base().describe() == "base"


def test_line():
    assert Line("a") == Line("a", 1)
-- tests/test_formats.py --
from shop.formats import find


def test_text():
    assert find("text")


def test_no_html():
    assert not find("html")
-- tests/test_optional.py --
import os

from shop import optional


def test_no_speedups():
    assert optional.speedups is None


def test_sized():
    assert optional.IS_SIZED


def test_no_banner():
    assert not optional.has_banner()


def test_themes():
    assert optional.themes() == ["dark.txt"]


def test_quiet():
    assert "SHOP_LOUD" not in os.environ
'''

PRICES, CARTS, WRITERS, CONFTEST = "shop/prices.py", "shop/carts.py", "shop/writers.py", "tests/conftest.py"
COURIERS = "shop/couriers.py"
AUTOUSE = (
    "@pytest.fixture(autouse=True)\ndef loud(monkeypatch):\n    monkeypatch.setenv('SHOP_LOUD', '1')\n\n\n"
)


@pytest.fixture
async def shop(shared_workspace):
    workspace = shared_workspace(SHOP)
    await workspace.build_map()
    return workspace


def edited(workspace, path, old, new):
    """With no `old`, the file is new. With no `new`, it is deleted."""
    if old is None or new is None:
        return {path: new}
    text = (workspace.root / path).read_text()
    assert old in text
    return {path: text.replace(old, new, 1)}


async def foresee(workspace, *edit):
    async with workspace.open() as session:
        tester, change = (
            (await session.checks()).tester,
            Change.of(session.snapshot, edited(workspace, *edit)),
        )
        affected = AffectedRun(tester, change.head, await tester.select(change.head), Wish(base=change.base))
        reasons, _ = await affected.foresee()
    return {test.name.removeprefix("test_"): why for test, why in reasons.items()}


@pytest.mark.sample(6)
@pytest.mark.parametrize(
    ("path", "old", "new", "tests"),
    [
        (PRICES, "def label", "def unused():\n    return 1\n\n\ndef label", ""),
        (PRICES, "RATE = 2", "RATE = 2\nUNUSED = 3", ""),
        (PRICES, "import logging", "import logging\nimport textwrap", ""),
        (CARTS, "import dataclass", "import dataclass\n\nfrom shop.prices import capped", ""),
        (PRICES, "    return str(n)", "    log.info('label')\n    return str(n)", "label"),
        (PRICES, "    return str(n)", "    # A comment.\n    return str( n )", ""),
        (PRICES, "def label(n):", 'def label(n: int):\n    """In words."""', ""),
        (PRICES, "with tax", "with its tax", "help"),
        (PRICES, "n: int", "n: int | float", "hints"),
        (PRICES, "RATE * 10", "RATE * 5 * 2", "capped"),
        (PRICES, "RATE = 2", "RATE = 1 + 1", "capped gross table"),
        (
            CARTS,
            "        return 0",
            "        return 0\n\n    def weight(self):\n        return 1",
            "total truth",
        ),
        (CARTS, '"base"', '"ba" + "se"', "base"),
        (WRITERS, "@writer", "@writer\ndef write_csv():\n    return 1\n\n\n@writer", "no_html text"),
        ("shop/new.py", None, "def f():\n    return 1\n", ""),
        ("NEWS.md", None, "News.\n", ""),
        ("tests/test_new.py", None, "def test_new():\n    assert 1\n", "new"),
        ("tests/test_carts.py", "def test_base", "def test_more():\n    assert 1\n\n\ndef test_base", "more"),
        (CONFTEST, "return 3", "return 1 + 2", "gross"),
        (CONFTEST, "@pytest.fixture", "@pytest.fixture\ndef other():\n    return 1\n\n\n@pytest.fixture", ""),
        ("pyproject.toml", "", "[tool.ruff]\nline-length = 99\n", ""),
    ],
)
async def test_an_edit_costs_only_its_users(shop, path, old, new, tests):
    assert sorted(await foresee(shop, path, old, new)) == tests.split()


async def test_each_test_has_the_reason_that_it_runs_for(shop):
    assert await foresee(shop, PRICES, "RATE * 10", "20") == {"capped": "shop/prices.py::LIMIT changed"}


@pytest.mark.sample(6)
@pytest.mark.parametrize(
    ("path", "old", "new", "test"),
    [
        (PRICES, "RATE * 10", "RATE * 11", "test_capped"),
        (PRICES, "extra=0", "extra=1", "test_gross"),
        (PRICES, "n: int", "n: float", "test_hints"),
        (PRICES, "The price", "A price", "test_help"),
        (PRICES, "n * RATE}", "n + RATE + 1}", "test_table"),
        (PRICES, '"gross", ', "", "test_gross"),
        (PRICES, "import logging", "import logging\nfrom os.path import basename as str", "test_label"),
        (PRICES, "def capped", "def min(*_):\n    return 0\n\n\ndef capped", "test_capped"),
        (PRICES, "def label", "@staticmethod\n@(lambda f: lambda n: '')\ndef label", "test_label"),
        (CARTS, "size = 1", "size = 2", "test_total"),
        (CARTS, "    def count", "    def total(self):\n        return 5\n\n    def count", "test_total"),
        (CARTS, "    def count", "    def __len__(self):\n        return 0\n\n    def count", "test_truth"),
        (CARTS, "amount: int = 1", "amount: int = 2", "test_line"),
        (CARTS, "class Cart(Base)", "class Cart(Base, list)", "test_truth"),
        (WRITERS, "@writer\n", "", "test_text"),
        (WRITERS, "@writer", "@writer\ndef write_html():\n    return 1\n\n\n@writer", "test_no_html"),
        ("shop/formats.py", '.removeprefix("write_")', "", "test_text"),
        (CONFTEST, "import shop.writers\n", "", "test_text"),
        (CONFTEST, "@pytest.fixture", f"{AUTOUSE}@pytest.fixture", "test_quiet"),
        (CARTS, "class Base", "import os\n\nos.environ['SHOP_LOUD'] = '1'\n\n\nclass Base", "test_quiet"),
        ("shop/speedups.py", None, "", "test_no_speedups"),
        ("shop/optional.py", 'int("1")', 'int("one")', "test_sized"),
        ("tests/test_zz.py", None, "import shop.prices\n\nshop.prices.LIMIT = 1\n", "test_capped"),
        ("tests/test_zz.py", None, "import shop.html\n", "test_no_html"),
        (COURIERS, "days = 3", "days = 4", "test_courier"),
        (COURIERS, "days = 3", "days = 3\n\n    def wait(self):\n        return 0", "test_courier"),
        (COURIERS, "days = 3", "days = 3\n\n    def __len__(self):\n        return 0", "test_courier"),
        ("banner.txt", None, "Hello\n", "test_no_banner"),
        ("themes/light.txt", None, "", "test_themes"),
        ("themes/dark.txt", "", None, "test_themes"),
    ],
)
async def test_an_edit_outside_function_bodies_meets_the_test_that_it_breaks(shop, path, old, new, test):
    texts = {shop.root / name: text for name, text in edited(shop, path, old, new).items()}
    report = (await shop.open(checkers="ruff,-ruff,-pyright").verify(texts)).report
    assert report.verdict == "failed" and test in report.message, report.message
