"""Django's test database is migrated once for each state of the migrations."""

import os
import time

import pytest

from assay.execution.suite import Plan, Suite
from django_site import RUNNERS, SITE, migration
from projects import cli

pytestmark = pytest.mark.services

FILL = """import uuid

from shop.stock import label


def fill(apps, editor):
    apps.get_model("shop", "Crate").objects.create(label=label(uuid.uuid4().hex))


"""
# Each time that the migrations run, they leave another label. The test tells it, and spoils its database.
STAMPED = f"""
-- shop/migrations/0002_fill.py --
{migration("migrations.RunPython(fill)", FILL)}
-- shop/stock.py --
PREFIX = "a"


def unrelated():
    return 1


def label(text):
    return PREFIX + text
-- shop/forms.py --
from shop import stock


class Form:
    WIDTH = 1

    def width(self):
        return stock.unrelated()
-- shop/tests.py --
from django.test import TransactionTestCase

from shop import forms, stock
from shop.models import Crate


class Stamp(TransactionTestCase):
    def test_tell(self):
        self.fail(Crate.objects.get().label)
"""
PYTEST_DJANGO = RUNNERS["pytest-django without migrations"].replace("--nomigrations", "")


@pytest.mark.parametrize("setup", ["manage.py", "pytest-django", "postgresql"])
async def test_a_copy_serves_until_something_that_went_into_it_changes(workspace, web_python, request, setup):
    workspace.write(SITE + (PYTEST_DJANGO if setup == "pytest-django" else RUNNERS["manage.py"]))
    workspace.write(STAMPED).flags["python"] = web_python
    if setup == "postgresql":
        port = request.getfixturevalue("postgres")[0]
        server = {
            "ENGINE": "django.db.backends.postgresql",
            "HOST": "127.0.0.1",
            "PORT": port,
            "USER": "shop",
        }
        with (workspace.root / "settings.py").open("a") as settings:
            settings.write(f"DATABASES['default'] = {server | {'NAME': 'stamped'}}\n")
        assert cli("allow", port, cwd=workspace.root).returncode == 0
    session = workspace.open()
    tester, snapshot = (await session.checks()).tester, session.snapshot

    async def stamp(path="shop/stock.py", old="", new=""):
        edited = snapshot.with_texts({path: (snapshot.get(path) or "").replace(old, new, 1)})
        run = await tester.run(edited, Suite(), lambda cases: Plan([case.id for case in cases]))
        (test,) = run.results.values()
        assert test.message.startswith("AssertionError: "), test.message
        return test.message, {entry for entries in run.units.values() for entry in entries}

    first, used = await stamp()
    assert "call 8 shop/stock.py" in used
    same, used = await stamp(old="return 1", new="one = 1\n    return one")
    assert same == first
    assert {"call 9 shop/stock.py", "ran shop/migrations/0002_fill.py"} <= used
    added = 'import os\n\n\ndef more():\n    return os.sep\n\n\nPREFIX = "a"'
    assert (await stamp(old='PREFIX = "a"', new=added))[0] == first
    assert (await stamp(old="def unrelated", new="def renamed"))[0] == first
    assert (await stamp(old='"a"', new='"z"'))[0].startswith("AssertionError: z")
    if setup != "postgresql":  # There, only the latest state has a copy.
        assert (await stamp(old="PREFIX + text", new="'y'"))[0] == "AssertionError: y"
        third = migration("migrations.RunSQL(\"update shop_crate set label = 'x'\")")
        third = third.replace("0001_initial", "0002_fill")
        assert (await stamp("shop/migrations/0003_more.py", new=third))[0] == "AssertionError: x"
        assert (await stamp())[0] == first
        assert (await stamp("shop/forms.py", "WIDTH = 1", "WIDTH = 2"))[0] != first
    manifests = tester.runner.sandbox.compiled.glob
    for spoil in (lambda file: os.utime(file, (0, time.time() - 4000)), lambda file: file.write_bytes(b"")):
        before = (await stamp())[0]
        for file in manifests("database-*.manifest"):
            spoil(file)
        assert (await stamp())[0] != before


FILL_BY_NAME = FILL.replace("stock import label", "names import NAME").replace(
    "label(uuid.uuid4().hex)", "NAME"
)
PASSED_ON = f"""
-- shop/migrations/0002_fill.py --
{migration("migrations.RunPython(fill)", FILL_BY_NAME)}
-- shop/names/__init__.py --
from .fruit import NAME
-- shop/names/fruit.py --
NAME = "figs"
-- shop/tests.py --
from django.test import TestCase

from shop import names
from shop.models import Crate


class Names(TestCase):
    def test_seeded(self):
        self.assertEqual(Crate.objects.get().label, "figs")
"""


async def test_a_constant_that_reaches_a_migration_through_another_module_counts(workspace, web_python):
    workspace.write(SITE + RUNNERS["manage.py"]).write(PASSED_ON).flags["python"] = web_python
    await workspace.build_map()
    report = await workspace.verify("shop/names/fruit.py", "figs", "plums")
    assert report.failing_tests == ["shop/tests.py::Names::test_seeded"]
