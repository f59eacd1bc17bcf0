"""On a Django site, a change costs only the tests that could notice it."""

import pytest

from django_site import RUNNERS, SITE

pytestmark = pytest.mark.services

READERS = """
-- own.py --
GREETING = "hello"
FAREWELL = "bye"
APPEND_SLASH = True
-- shop/words.py --
from django.conf import settings


def word(kind):
    return getattr(settings, kind.upper())
-- shop/urls.py --
from django.http import HttpResponse
from django.urls import path

urlpatterns = [path("home/", lambda request: HttpResponse())]
-- shop/test_words.py --
import time

from django.core import mail
from django.test import SimpleTestCase, override_settings

from shop.words import word


@override_settings(ROOT_URLCONF="shop.urls", MIDDLEWARE=["django.middleware.common.CommonMiddleware"])
class Pages(SimpleTestCase):
    def test_slash(self):
        mail.send_mail("a", "b", "c@example.invalid", ["d@example.invalid"])
        self.assertEqual(self.client.get("/home").status_code, 301)
        time.sleep(0.5)


class Words(SimpleTestCase):
    def test_greeting(self):
        self.assertEqual(word("greeting"), "hello")

    def test_farewell(self):
        self.assertIn(word("farewell"), ("bye", "ciao"))
"""


@pytest.fixture
async def site(workspace, web_python):
    workspace.write(SITE + RUNNERS["manage.py"] + READERS).flags["python"] = web_python
    with (workspace.root / "settings.py").open("a") as settings:
        settings.write("from own import *\n")
    await workspace.build_map()
    return workspace


async def test_a_setting_costs_its_readers_even_if_it_comes_from_another_module(site):
    by_django = await site.verify("own.py", "True", "False")
    assert by_django.failing_tests == ["shop/test_words.py::Pages::test_slash"]
    by_a_computed_name = await site.verify("own.py", '"hello"', '"hi"')
    assert by_a_computed_name.failing_tests == ["shop/test_words.py::Words::test_greeting"]
    right = await site.verify("own.py", '"bye"', '"ciao"')
    assert right.verdict == "verified", right.message
    assert right.tests.reused >= 2


async def test_what_django_sets_for_each_test_is_no_leftover(site):
    test_map = (await (await site.open().checks()).tester.select(site.open().snapshot)).test_map
    cells = (cell for test in test_map.tests.values() if test.batch for cell in test.batch.cells.values())
    assert not [cell.title for cell in cells if "Pages" in cell.title or "outbox" in cell.title]


OWN_ROUTES = """
-- shop/test_routes.py --
from django.test import SimpleTestCase, override_settings
from django.urls import path
from django.views.generic import RedirectView

urlpatterns = [path("old/", RedirectView.as_view(url="/new/", query_string=False))]


@override_settings(ROOT_URLCONF=__name__)
class Routes(SimpleTestCase):
    def test_found(self):
        self.assertEqual(self.client.get("/old/").status_code, 302)
-- shop/test_visitor.py --
from django.test import SimpleTestCase, override_settings


@override_settings(ROOT_URLCONF="shop.test_" + "routes")
class Visitor(SimpleTestCase):
    def test_where(self):
        self.assertEqual(self.client.get("/old/").url, "/new/")
"""


async def test_the_routes_of_a_test_file_cost_only_the_tests_that_use_them(site):
    await site.write(OWN_ROUTES).build_map()
    wrong = await site.verify("shop/test_routes.py", "/new/", "/newer/")
    assert wrong.failing_tests == ["shop/test_visitor.py::Visitor::test_where"]
    right = await site.verify("shop/test_routes.py", "False", "True")
    assert right.verdict != "failed"
    assert right.tests.reused >= 2


PATCHED = """
-- shop/labels.py --
from django.contrib.auth.hashers import get_hasher
from django.utils.formats import get_format


def label():
    return bool(get_hasher and get_format)
-- shop/test_a_patch.py --
from unittest import mock

from django.conf import settings
from django.test import SimpleTestCase

from shop.labels import label


class Patched(SimpleTestCase):
    @mock.patch.object(settings, "PASSWORD_HASHERS", ["django.contrib.auth.hashers.MD5PasswordHasher"])
    def test_label(self):
        self.addCleanup(setattr, settings, "FIRST_DAY_OF_WEEK", settings.FIRST_DAY_OF_WEEK)
        settings.FIRST_DAY_OF_WEEK = 3
        self.assertTrue(label())
-- shop/test_z_later.py --
from django.contrib.auth.hashers import get_hasher
from django.test import SimpleTestCase
from django.utils.formats import get_format


class Later(SimpleTestCase):
    def test_hasher(self):
        self.assertEqual(get_hasher().algorithm, "pbkdf2_sha256")

    def test_format(self):
        self.assertEqual(get_format("FIRST_DAY_OF_WEEK", use_l10n=False), 0)
"""


async def test_what_django_remembers_of_a_patched_setting_is_a_leftover(site):
    await site.write(PATCHED).build_map()
    for read, spoilt in [
        ("get_hasher()", "hasher"),
        ("get_format('FIRST_DAY_OF_WEEK', use_l10n=False)", "format"),
    ]:
        report = await site.verify("shop/labels.py", "get_hasher and get_format", read)
        assert report.failing_tests == [f"shop/test_z_later.py::Later::test_{spoilt}"], report.message
    right = await site.verify("shop/labels.py", "get_hasher and get_format", "get_hasher")
    assert right.verdict == "verified", right.message
    assert right.tests.reused >= 2
