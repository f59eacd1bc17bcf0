"""A Django project on a PostgreSQL server that the test starts on loopback."""

import json

import pytest

from mock_model import MockModel, fenced
from projects import cli, contents, write

pytestmark = pytest.mark.services

SITE = """
    -- manage.py --
    import os
    import sys

    if __name__ == "__main__":
        os.environ.setdefault("DJANGO_SETTINGS_MODULE", "settings")
        from django.core.management import execute_from_command_line

        execute_from_command_line(sys.argv)
    -- settings.py --
    SECRET_KEY = "made up"
    INSTALLED_APPS = ["shop"]
    DATABASE = {{"NAME": "{database}", "USER": "shop", "HOST": "{host}", "PORT": {port}}}
    DATABASES = {{"default": {{"ENGINE": "django.db.backends.postgresql", **DATABASE}}}}
    -- shop/__init__.py --
    -- shop/models.py --
    from django.db import models


    class Order(models.Model):
        cents = models.IntegerField()
    -- shop/reports.py --
    from shop.models import Order


    def large_orders(least):
        return Order.objects.filter(cents__gt=least).count()
    -- shop/tests.py --
    from django.test import SimpleTestCase, TestCase, TransactionTestCase

    from shop.models import Order
    from shop.reports import large_orders


    class Clearing(TransactionTestCase):
        def test_everything_can_be_deleted(self):
            Order.objects.all().delete()
            self.assertEqual(large_orders(0), 0)


    class Reports(TestCase):
        def test_the_limit_counts(self):
            Order.objects.bulk_create(Order(cents=cents) for cents in (99, 100, 101))
            self.assertEqual(large_orders(100), 2)


    class Names(SimpleTestCase):
        def test_name(self):
            self.assertEqual(Order._meta.verbose_name, "order")
    """
FIX = fenced("def large_orders(least):\n    return Order.objects.filter(cents__gte=least).count()")


@pytest.mark.parametrize("runner", ["manage.py", "pytest-django"])
def test_a_bug_is_fixed_and_the_development_database_is_unchanged(
    tmp_path, tool, environment, postgres, runner
):
    (port, folder), database = postgres, runner.replace(".", "_").replace("-", "_")
    # One goes by TCP and the other by the socket.
    host, need = ("127.0.0.1", str(port)) if runner == "manage.py" else (folder, f"{folder}/.s.PGSQL.{port}")
    root = write(tmp_path / "site", SITE.format(database=database, host=host, port=port))
    if runner == "manage.py":  # pytest is there, as it often is, but knows nothing of Django.
        packages, own_runner = ["pytest"], ["manage.py", "test", "--keepdb"]
    else:
        packages, own_runner = ["pytest-django"], ["-m", "pytest", "--reuse-db"]
        write(
            root, "-- pytest.ini --\n[pytest]\nDJANGO_SETTINGS_MODULE = settings\npython_files = tests.py\n"
        )
    python = environment(root / ".venv", "django", "psycopg[binary]", *packages)
    server = ["-h", "127.0.0.1", "-p", port, "-U", "shop"]

    def query(sql):
        return tool("psql", *server, "-At", "-c", sql, database)

    def everything():
        dump = [line for line in tool("pg_dump", *server, database).splitlines() if "restrict " not in line]
        return dump, query("select oid, datname from pg_database where datname !~ '_assay_copy$' order by 1")

    tool("createdb", *server, database)
    tool("createdb", *server, f"test_{database}")  # As if kept from the user's last run.
    tool(python, "manage.py", "migrate", "--run-syncdb", cwd=root)
    query("insert into shop_order (cents) values (100), (5000)")
    before, files = everything(), contents(root / "shop")

    with MockModel([FIX]) as model:
        report = json.loads(cli("fix", "--json", cwd=root, env=model.env).stdout)
        assert (report["needs"], model.prompts) == ([need], [])
        assert cli("allow", need, cwd=root).returncode == 0
        assert contents(root / "shop") == files
        done = cli("fix", "--json", "--apply", cwd=root, env=model.env)
    assert done.returncode == 0, done.stdout + done.stderr
    report = json.loads(done.stdout)

    assert report["verdict"] == "verified", report["message"]
    assert report["fixed_tests"] == ["shop/tests.py::Reports::test_the_limit_counts"]
    assert everything() == before
    assert query("select cents from shop_order order by 1") == "100\n5000\n"
    tool(python, *own_runner, cwd=root)
