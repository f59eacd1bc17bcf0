"""Settings, routes and fields, which only Django or pydantic reads."""

import pytest

from django_site import RUNNERS, SITE, migration

pytestmark = pytest.mark.services

ROUTE = ("urls.py", "]", '    path("boxes/", views.crates),\n]')
VISIT = ("shop/test_boxes.py", "", SITE.partition("-- shop/tests.py --\n")[2].replace("/crates/", "/boxes/"))
INDEX = "models.Index(fields=['label'], name='by_label')"
DJANGO = {
    "a setting that requests use": ([("settings.py", "ROOT_", "DEFAULT_CHARSET = 'ascii'\nROOT_")], None),
    "a setting that nothing uses": ([("settings.py", "ROOT_", "EMAIL_PORT = 26\nROOT_")], "settings.py:3"),
    "a route with a test": ([ROUTE, VISIT], None),
    "a route without one": ([ROUTE], "urls.py:5"),
    "an index with its migration": (
        [
            ("shop/models.py", "=40)\n", f"=40)\n\n    class Meta:\n        indexes = [{INDEX}]\n"),
            ("shop/migrations/0002_next.py", "", migration(f"migrations.AddIndex('crate', {INDEX})")),
        ],
        None,
    ),
}
CAFE = """
-- cafe.py --
from enum import Enum

from fastapi import APIRouter, FastAPI
from pydantic import BaseModel


class Size(str, Enum):
    SMALL = "s"


class Order(BaseModel):
    size: Size


app, orders = FastAPI(), APIRouter()


@orders.post("/orders")
def place(order: Order):
    return order


app.include_router(orders)
-- test_cafe.py --
from fastapi.testclient import TestClient

from cafe import app


def test_order():
    for size in "s":
        assert TestClient(app).post("/orders", json={"size": size}).status_code == 200
"""
LARGE = ("cafe.py", '"s"\n', '"s"\n    LARGE = "l"\n')
FASTAPI = {
    "a member that is posted": ([LARGE, ("test_cafe.py", 'in "s"', 'in "sl"')], None),
    "a member that is not": ([LARGE], "cafe.py:9"),
    "a router": ([("cafe.py", "router(orders)", "router(orders, tags=['cafe'])")], None),
    "a router that no test visits": (
        [("cafe.py", "router(orders)\n", "router(orders)\napp.include_router(orders, prefix='/v2')\n")],
        "cafe.py:24",
    ),
}


@pytest.mark.parametrize("case", [*DJANGO, *FASTAPI])
async def test_edit(shared_workspace, web_python, case):
    edits, place = (DJANGO | FASTAPI)[case]
    project = SITE + RUNNERS["manage.py"] if case in DJANGO else CAFE
    report = await shared_workspace(project, python=web_python).verify_all(edits)
    assert report.gaps == ([f"no passing test ran {place}"] if place else [])
    assert report.verdict == ("unproven" if place else "verified"), report.message


SPLIT_SETTINGS = """MIDDLEWARE = ["django.middleware.common.CommonMiddleware"]
SHOP_NAME = 'Figs'
from common import *
from words import NAME
from words import EMAIL_PORT
-- common.py --
APPEND_SLASH = False
USE_TZ = True
-- words.py --
NAME = "Figs"
EMAIL_PORT = 26
LANGUAGES = ["python"]
-- urls.py --"""
NO_SLASH = ("common.py", "APPEND_SLASH = False\n", "")
REDIRECTED = "    def test_slash(self):\n        assert self.client.get('/crates').status_code == 301\n\n"
URLS = 'ROOT_URLCONF = "urls"\n'
DELETIONS = {
    "one that Django asks for": ([NO_SLASH], "APPEND_SLASH"),
    "with a test": ([NO_SLASH, ("shop/tests.py", "    def test_one", REDIRECTED + "    def test_one")], None),
    "an imported one": ([("settings.py", "from words import EMAIL_PORT\n", "")], "EMAIL_PORT"),
    "one that nothing asks for": ([("settings.py", "SHOP_NAME = 'Figs'\n", "")], None),
    "a namesake": ([("words.py", 'LANGUAGES = ["python"]\n', "")], None),
    "one that moves": ([("settings.py", URLS, ""), ("common.py", "USE_TZ", URLS + "USE_TZ")], None),
}


@pytest.mark.parametrize("case", DELETIONS)
async def test_a_deleted_setting(shared_workspace, web_python, case):
    edits, name = DELETIONS[case]
    project = SITE.replace("-- urls.py --", SPLIT_SETTINGS) + RUNNERS["manage.py"]
    report = await shared_workspace(project, python=web_python).verify_all(edits)
    gap = f"it deletes the setting {name}, which a library reads, and no test notices"
    assert (report.verdict, report.gaps) == (("unproven", [gap]) if name else ("verified", []))
