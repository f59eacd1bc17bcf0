"""A glance at a Django site, whose test database takes far too long to make at each keystroke."""

import pytest

from assay.core.live import LiveRequest
from assay.engine.live import glance
from assay.engine.live.run import run_tests
from projects import commit
from real.test_generated_tests import DJANGO

pytestmark = [pytest.mark.services, pytest.mark.cold]

SHOP = """
-- shop/models.py --
import os

from django.db import models
from django.db.models.signals import post_migrate

MIGRATED_BY = []
post_migrate.connect(lambda **_: MIGRATED_BY.append(os.getpid()), weak=False)


class Order(models.Model):
    cents = models.IntegerField()


def large_orders(least):
    return Order.objects.filter(cents__gte=least).count()
-- shop/tests.py --
import os
import time

from django.test import TestCase

from shop.models import MIGRATED_BY, Order, large_orders

time.sleep(0.1)  # A suite that loads at once gets no glances.


class Orders(TestCase):
    def test_none(self):
        self.assertFalse(Order.objects.exists())

    def test_large(self):
        Order.objects.create(cents=100)
        self.assertEqual(large_orders(100), 1, f"migrated here: {os.getpid() in MIGRATED_BY}")
"""


async def test_a_glance_finds_the_database_ready(workspace, web_python):
    commit(workspace.write(DJANGO).write(SHOP).root)
    request = LiveRequest({"shop/models.py": ""})
    async with workspace.open(python=web_python) as session:
        await run_tests(session, request, lambda _: None)
        loaded = await glance.prepare(session, request, None)
    text = (workspace.root / "shop/models.py").read_text().replace("__gte", "__gt")
    async with workspace.open(buffers={"shop/models.py": text}, python=web_python) as session:
        found = await glance.first_failure(session, request, loaded, lambda: True)
    assert loaded.suite.warm_up and "migrated here: False" in found.message
