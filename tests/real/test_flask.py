"""On a Flask site with SQLAlchemy, a change costs only the tests that could notice it."""

import pytest

from projects import commit

pytestmark = pytest.mark.services

SITE = """
-- .flaskenv --
FLASK_APP=serve.py
-- serve.py --
from shop import create_app

app = create_app("sqlite:///development.db")
-- shop/__init__.py --
from flask import Flask
from flask_migrate import Migrate

from shop import items, views
from shop.database import db


def create_app(url):
    app = Flask(__name__)
    app.config["SQLALCHEMY_DATABASE_URI"] = url
    db.init_app(app)
    Migrate(app, db)
    app.register_blueprint(views.pages)
    return app
-- shop/database.py --
from flask_sqlalchemy import SQLAlchemy

db = SQLAlchemy()
-- shop/items.py --
from shop.database import db


class Item(db.Model):
    id = db.Column(db.Integer, primary_key=True)
    name = db.Column(db.String(20), nullable=True)


def watch():
    return Item
-- shop/views.py --
from flask import Blueprint

from shop.database import db
from shop.items import Item

pages = Blueprint("pages", __name__)


@pages.post("/items")
def add():
    db.session.add(item := Item(name="nail"))
    db.session.commit()
    return {"id": item.id}


@pages.get("/count")
def count():
    return {"count": db.session.query(Item).count()}
-- conftest.py --
import time

import pytest

from shop import create_app
from shop.database import db


@pytest.fixture
def client():
    app = create_app("sqlite://")
    with app.app_context():
        db.create_all()
        time.sleep(0.1)
        yield app.test_client()
-- test_a.py --
from shop.items import watch


def test_watch():
    assert watch()
-- test_items.py --
import pytest


@pytest.mark.parametrize("number", range(30))
def test_add(client, number):
    assert client.post("/items").json == {"id": 1}
-- test_pages.py --
def test_count(client):
    assert client.get("/count").json == {"count": 0}
-- test_sql.py --
from shop.database import db


def test_no_name(client):
    db.session.execute(db.text("insert into item (id) values (1)"))
"""
IN_CLASSES = """
-- test_sql.py --
-- test_pages.py --
-- test_items.py --
import pytest


class TestItems:
    def test_count(self, client):
        assert client.get("/count").json == {"count": 0}

    @pytest.mark.parametrize("number", range(30))
    def test_add(self, client, number):
        assert client.post("/items").json == {"id": 1}
"""
MIGRATIONS = """
-- migrations/alembic.ini --
[alembic]
-- migrations/env.py --
from alembic import context
from flask import current_app

db = current_app.extensions["migrate"].db
with db.engine.begin() as connection:
    context.configure(connection, target_metadata=db.metadata)
    context.run_migrations()
-- migrations/versions/a.py --
import sqlalchemy as sa
from alembic import op

revision, down_revision = "a", None


def upgrade():
    op.create_table("item", sa.Column("id", sa.Integer, primary_key=True), sa.Column("name", sa.String(20)))
"""


@pytest.fixture
async def site(workspace, web_python):
    commit(workspace.write(SITE).root)
    workspace.flags["python"] = web_python
    await workspace.build_map()
    return workspace


async def test_a_view_that_uses_the_session_costs_its_own_tests(site):
    report = await site.verify("shop/views.py", ".count()}", ".count() + 0}")
    assert (report.verdict, report.tests.ran < 10) == ("verified", True), report.message


async def test_an_application_that_each_test_stores_anew_is_no_leftover(workspace, web_python):
    stores = "db.app = request.cls.app = app\n        app.large = [[number] for number in range(20_000)]"
    site = SITE.replace("def client():", "def client(request):").replace(
        "db.create_all()", f"db.create_all()\n        {stores}"
    )
    commit(workspace.write(site + IN_CLASSES).root)
    workspace.flags["python"] = web_python
    await workspace.build_map()
    report = await workspace.verify("shop/views.py", ".count()}", ".count() + 0}")
    assert (report.verdict, report.tests.ran < 10) == ("verified", True), report.message


async def test_a_column_costs_a_test_that_never_names_its_model(site):
    report = await site.verify("shop/items.py", "nullable=True", "nullable=False")
    assert (report.verdict, report.failing_tests) == ("failed", ["test_sql.py::test_no_name"])


@pytest.mark.parametrize("target", ["Item, 'before_insert'", "db.session, 'before_commit'"])
async def test_a_listener_that_a_test_leaves_spoils_later_tests(site, target):
    listen = f"db.event.listen({target}, lambda *_: 1 / 0)\n    return Item"
    report = await site.verify("shop/items.py", "return Item", listen)
    assert report.verdict == "failed", report.message


KEPT = """
-- shop/kept.py --
from shop.database import db
from shop.items import Item


class Secret(db.TypeDecorator):
    impl, cache_ok = db.String, True

    def __init__(self):
        super().__init__()
        self.key = "first"


notes = db.Table("note", db.Column("text", Secret()))
queries = {"items": db.select(Item)}


def named(name):
    return queries["items"].where(Item.name == name)
-- test_b.py --
from shop import kept


def test_named():
    assert kept.named("nail").whereclause is not None


def test_as_at_first():
    assert kept.queries["items"].whereclause is None and kept.notes.c.text.type.key == "first"
"""


@pytest.mark.parametrize(
    "left", ['queries["items"] = queries["items"].where(Item.id > 1)', 'notes.c.text.type.key = "other"']
)
async def test_a_statement_or_a_setting_of_a_type_that_a_test_leaves_spoils_later_tests(
    workspace, web_python, left
):
    commit(workspace.write(SITE + KEPT).root)
    workspace.flags["python"] = web_python
    await workspace.build_map()
    report = await workspace.verify("shop/kept.py", "    return queries", f"    {left}\n    return queries")
    assert (report.verdict, report.failing_tests) == ("failed", ["test_b.py::test_as_at_first"])


async def test_flask_migrate_finds_the_application_as_the_flask_command_does(workspace, web_python):
    commit(workspace.write(SITE + MIGRATIONS).root)
    workspace.flags["python"] = web_python
    report = await workspace.verify("shop/items.py", "nullable=True", "nullable=True, index=True")
    assert report.verdict == "failed" and "no migration makes: add_index" in report.message, report.message
    report = await workspace.verify("shop/items.py", ", nullable=True", "")
    assert report.verdict == "verified", report.message
