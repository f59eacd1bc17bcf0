"""Models, migrations and system checks, with the real Django and Alembic."""

import sqlite3
import textwrap

import pytest

from django_site import RUNNERS, SITE, migration
from projects import cli

pytestmark = pytest.mark.services

WEIGHT = (
    "shop/models.py",
    "max_length=40)\n",
    "max_length=40)\n    weight = models.IntegerField(null=True)\n",
)
LONGER = ("shop/models.py", "max_length=40", "max_length=90")
ALTER = 'migrations.AlterField("crate", "label", models.CharField(max_length=90))'
FILL = "def fill(apps, editor):\n    crates = apps.get_model('shop', 'Crate').objects\n"
NEW = "shop/migrations/0002_next.py"

DJANGO = {
    "a forgotten migration": ([LONGER], "failed", "Alter field label on crate"),
    "the migration": ([LONGER, (NEW, "", migration(ALTER))], "verified", ""),
    "a migration that the models lack": ([(NEW, "", migration(ALTER))], "failed", "Alter field label"),
    "data, both ways": (
        [(NEW, "", migration("migrations.RunPython(fill, empty)", f"{FILL}    crates.update(label='')\n"
                             "def empty(apps, editor):\n    return None\n"))],
        "verified",
        "",
    ),
    "a loop over no rows": (
        [(NEW, "", migration("migrations.RunPython(fill)", f"{FILL}    for c in crates.all():\n        c.sav()\n"))],
        "unproven",
        f"no passing test ran {NEW}:7",
    ),
    "bad SQL": ([(NEW, "", migration("migrations.RunSQL('drop table nothing_')"))], "failed", "nothing_"),
    "two heads": ([(NEW, "", migration("")), (NEW.replace("next", "too"), "", migration(""))], "failed", "0002_too"),
    "a system check": (
        [("shop/models.py", "max_length=40)\n", "max_length=40)\n\n    class Meta:\n        ordering = ['lable']\n")],
        "failed",
        "lable",
    ),
    "a function": ([("shop/views.py", "count()", "all().count()")], "verified", ""),
}  # fmt: skip


@pytest.mark.parametrize("runner", RUNNERS)
@pytest.mark.parametrize("case", DJANGO)
async def test_django(shared_workspace, web_python, runner, case):
    edits, verdict, words = DJANGO[case]
    report = await shared_workspace(SITE + RUNNERS[runner], python=web_python).verify_all(edits)
    assert report.verdict == verdict, report.message
    assert words in report.message


async def test_an_old_disagreement_is_not_blamed_on_the_change(shared_workspace, web_python):
    site = SITE.replace(
        "    label = models.CharField(max_length=40)", "    label = models.CharField(max_length=9)"
    )
    site = shared_workspace(site + RUNNERS["manage.py"], python=web_python)
    assert (await site.verify("shop/views.py", "count()", "all().count()")).verdict == "verified"


SERVICE = """
-- pytest.ini --
[pytest]
pythonpath = .
-- alembic.ini --
[alembic]
script_location = revisions
-- revisions/env.py --
from alembic import context

from store import Base, engine

with engine.connect() as connection:
    context.configure(connection, target_metadata=Base.metadata)
    with context.begin_transaction():
        context.run_migrations()
-- revisions/versions/a.py --
import sqlalchemy as sa
from alembic import op

revision, down_revision = "a", None


def upgrade():
    op.create_table("item", sa.Column("id", sa.Integer, primary_key=True))
-- store.py --
from sqlalchemy import Column, Integer, create_engine
from sqlalchemy.orm import declarative_base

engine = create_engine("{url}")
Base = declarative_base()


class Item(Base):
    __tablename__ = "item"
    id = Column(Integer, primary_key=True)
-- test_store.py --
from store import Item


def test_item():
    assert getattr(Item(id=1), "weight", None) is None
"""
COLUMN = ("store.py", "primary_key=True)\n", "primary_key=True)\n    weight = Column(Integer)\n")


def revision(name, upgrade="op.add_column('item', sa.Column('weight', sa.Integer))", more=""):
    text = f"""\
        import sqlalchemy as sa
        from alembic import op

        revision, down_revision = "{name}", "a"
        {more}

        def upgrade():
            {upgrade}


        def downgrade():
            op.execute(sa.text("select 1"))
        """
    return f"revisions/versions/{name}.py", "", textwrap.dedent(text)


ALEMBIC = {
    "a forgotten migration": ([COLUMN], "failed", "add_column item.weight"),
    "the migration": ([COLUMN, revision("b")], "verified", ""),
    "the wrong table": ([COLUMN, revision("b", "op.drop_table('items')")], "failed", "versions/b.py:8"),
    "two heads": ([COLUMN, revision("b"), revision("c", "pass")], "failed", "several heads: b, c"),
    "a labelled branch": (
        [COLUMN, revision("b"), revision("c", "pass", "branch_labels = ['x']")],
        "verified",
        "",
    ),
}


@pytest.mark.parametrize("case", ALEMBIC)
async def test_alembic(shared_workspace, web_python, case):
    edits, verdict, words = ALEMBIC[case]
    service = shared_workspace(SERVICE.format(url="sqlite:///development.db"), python=web_python)
    with sqlite3.connect(service.root / "development.db") as development:  # Migrating this one would fail.
        development.execute("create table if not exists item (id, weight)")
    report = await service.verify_all(edits)
    assert report.verdict == verdict, report.message
    assert words in report.message


@pytest.mark.parametrize("is_async", [False, True])
async def test_alembic_on_postgresql_leaves_the_server_as_it_was(
    workspace, web_python, tool, postgres, is_async
):
    port, database = postgres[0], f"development_{is_async:d}"
    server = ["-h", "127.0.0.1", "-p", port, "-U", "shop"]
    tool("createdb", *server, database)
    workspace.write(SERVICE.format(url=f"postgresql+psycopg://shop@127.0.0.1:{port}/{database}"))
    if is_async:
        workspace.write(ASYNC_ENVIRONMENT)
    workspace.flags["python"] = web_python

    def everything():
        questions = "select datname from pg_database order by 1", r"\dt"
        return [tool("psql", *server, "-At", "-c", question, database) for question in questions]

    before, edits = everything(), [COLUMN, revision("b")]
    report = await workspace.verify_all(edits)
    assert report.verdict == "unproven"
    assert [f"assay allow {port}" in gap for gap in report.gaps] == [True]
    assert cli("allow", port, cwd=workspace.root).returncode == 0
    assert (await workspace.verify_all(edits)).verdict == "verified"
    assert (await workspace.verify_all([COLUMN])).verdict == "failed"
    assert everything() == before


ASYNC_ENVIRONMENT = """
-- revisions/env.py --
import asyncio

from alembic import context
from sqlalchemy.ext.asyncio import create_async_engine

from store import Base, engine


def migrate(connection):
    context.configure(connection, target_metadata=Base.metadata)
    context.run_migrations()


async def main():
    async with create_async_engine(engine.url).begin() as connection:
        await connection.run_sync(migrate)


asyncio.run(main())
"""
