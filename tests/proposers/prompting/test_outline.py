import pytest

import fakes
from assay.core.task import Target
from assay.proposers.prompting.outline import outline

STOCK = "def on_hand(item):\n    return 1\ndef reorder(item):\n    return 2\n"


@pytest.mark.parametrize(
    ("statement", "call", "shown"),
    [
        ("from shop.stock import on_hand", "on_hand", ["on_hand"]),
        ("from shop import stock", "stock.on_hand", ["on_hand"]),
        ("from . import stock as s", "s.reorder", ["reorder"]),
        ("import shop.stock", "shop.stock.reorder", ["reorder"]),
        ("from shop import stock", "stock.count", ["on_hand", "reorder"]),
        ("import stock", "stock.count", []),
    ],
)
def test_what_is_used_of_another_module_is_shown_and_all_of_it_if_a_name_is_missing(statement, call, shown):
    code = f"def f():\n    return {call}(1)\n"
    files = {"shop/__init__.py": "", "shop/stock.py": STOCK, "shop/m.py": f"{statement}\n{code}"}
    text = outline(fakes.snapshot(files), Target("function", "shop/m.py", 2, 3, "f"), code, 900, False)
    assert [name for name in ("on_hand", "reorder") if f"def {name}(item)" in text] == shown
    assert "." not in call or not shown or f"# {call.rpartition('.')[0]}.{shown[0]}\ndef" in text
