"""A small Django site on SQLite, for the tests in real/."""

SITE = """
-- settings.py --
SECRET_KEY = "made up"
INSTALLED_APPS = ["shop"]
ROOT_URLCONF = "urls"
DEFAULT_AUTO_FIELD = "django.db.models.AutoField"
DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "development.db"}}
TEMPLATES = [{"BACKEND": "django.template.backends.django.DjangoTemplates", "APP_DIRS": True}]
-- urls.py --
from django.urls import path

from shop import views

urlpatterns = [
    path("crates/", views.crates),
]
-- shop/__init__.py --
-- shop/models.py --
from django.db import models


class Crate(models.Model):
    label = models.CharField(max_length=40)
-- shop/migrations/__init__.py --
-- shop/migrations/0001_initial.py --
from django.db import migrations, models


class Migration(migrations.Migration):
    operations = [
        migrations.CreateModel(
            "Crate",
            [
                ("id", models.AutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("label", models.CharField(max_length=40)),
            ],
        ),
    ]
-- shop/views.py --
from django.shortcuts import render

from shop.models import Crate


def crates(request):
    return render(request, "crates.html", {"count": Crate.objects.count()})
-- shop/templates/base.html --
<title>{% block title %}Shop{% endblock %}</title>
{% block main %}
  Nothing here
{% endblock %}
-- shop/templates/crates.html --
{% extends "base.html" %}
{% block main %}
  {% if count > 100 %}
    <b>Full</b>
    <i>Sorry</i>
  {% elif count %}
    <p>{{ count }} in stock</p>
    <hr>
  {% else %}
    <p>Sold out</p>
  {% endif %}
  <p>{% if count %}Buy{% else %}Wait{% endif %}</p>
{% endblock %}
-- shop/tests.py --
from django.test import TestCase

from shop.models import Crate


class Crates(TestCase):
    def test_none(self):
        self.assertContains(self.client.get("/crates/"), "Sold out")

    def test_one(self):
        Crate.objects.create(label="figs")
        self.assertContains(self.client.get("/crates/"), "1 in stock")
"""
RUNNERS = {
    "manage.py": """
-- manage.py --
import os
import sys

if __name__ == "__main__":
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "settings")
    from django.core.management import execute_from_command_line

    execute_from_command_line(sys.argv)
""",
    "pytest-django without migrations": """
-- pytest.ini --
[pytest]
DJANGO_SETTINGS_MODULE = settings
pythonpath = .
addopts = --nomigrations
""",
}


def migration(operations, functions=""):
    head = f"from django.db import migrations{', models' if 'models.' in operations else ''}\n\n\n"
    body = f'    dependencies = [("shop", "0001_initial")]\n    operations = [{operations}]\n'
    return f"{head}{functions}class Migration(migrations.Migration):\n{body}"
