"""Settings, routes and fields, which only Django or pydantic reads."""

import pytest

from django_site import RUNNERS, SITE, migration

pytestmark = pytest.mark.services

ROUTE = ("urls.py", "]", '    path("boxes/", views.crates),\n]')
VISIT = ("shop/test_boxes.py", "", SITE.partition("-- shop/tests.py --\n")[2].replace("/crates/", "/boxes/"))
MORE_SETTINGS = """MIDDLEWARE = ["django.middleware.common.CommonMiddleware"]
APPEND_SLASH = False
SHOP_NAME = 'Figs'
-- urls.py --"""
REDIRECTED = (
    "shop/tests.py",
    "    def test_one",
    "    def test_slash(self):\n        assert self.client.get('/crates').status_code == 301\n\n    def test_one",
)
INDEX = "models.Index(fields=['label'], name='by_label')"
DJANGO = {
    "a setting that requests use": ([("settings.py", "ROOT_", "DEFAULT_CHARSET = 'ascii'\nROOT_")], None),
    "a setting that nothing uses": ([("settings.py", "ROOT_", "EMAIL_PORT = 26\nROOT_")], "settings.py:3"),
    "a deleted setting that Django asks for": (
        [("settings.py", "APPEND_SLASH = False\n", "")],
        "settings.py:8",
    ),
    "the same with a test": ([("settings.py", "APPEND_SLASH = False\n", ""), REDIRECTED], None),
    "a deleted setting that nothing asks for": ([("settings.py", "SHOP_NAME = 'Figs'\n", "")], None),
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
    project = SITE.replace("-- urls.py --", MORE_SETTINGS) + RUNNERS["manage.py"] if case in DJANGO else CAFE
    report = await shared_workspace(project, python=web_python).verify_all(edits)
    assert report.gaps == ([f"no passing test ran {place}"] if place else [])
    assert report.verdict == ("unproven" if place else "verified"), report.message
