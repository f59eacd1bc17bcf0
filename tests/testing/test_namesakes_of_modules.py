"""A function that is named like a module is not taken for that module, and the module is never taken for it."""

import pytest

from assay.syntax.definitions import index_of
from assay.testing.map.namesakes import files_that_mean_a_namesake

OTHERS = {
    "lib/badges.py": "WIDTH = 1",
    "app/views.py": "def badges(): ...",
    "app/tools.py": "from lib import badges",
    "app/core.py": "import lib as api",
    "app/everything.py": "from app.tools import *",
}


@pytest.mark.parametrize(
    ("text", "means_the_function"),
    [
        ("from app import views\nroute(views.badges)", True),
        ("from lib import badges\nroute(badges)", False),
        ("from app import tools\nroute(tools.badges)", False),
        ("from app import tools, views\nroute(views.badges, tools.badges)", False),
        ("from app import everything, views\nroute(views.badges, everything.badges)", False),
        ("from app import core, views\nroute(views.badges, core.api.badges)", False),
        ("import lib\nfrom app import views\nroute(views.badges, lib.badges)", False),
        ("from app import views\nfrom lib import badges as b\nroute(views.badges, b)", False),
    ],
)
def test_a_file_that_hands_on_the_name(text, means_the_function):
    indexes = {path: index_of(source) for path, source in {**OTHERS, "urls.py": text}.items()}
    assert ("urls.py" in files_that_mean_a_namesake("lib/badges.py", indexes)) == means_the_function
