"""Refine on functions whose requests, querysets, sessions and data frames cannot be copied or varied."""

import pytest

from django_site import RUNNERS, SITE
from projects import cli
from refining import assert_outcome, compared

pytestmark = pytest.mark.services

VIEWS = """
-- shop/views.py --
import uuid

from django.core.mail import send_mail
from django.http import HttpResponseForbidden, JsonResponse
from django.utils import timezone

from shop.models import Crate


def labelled(crates):
    labels = []
    for crate in crates:
        labels.append(crate.label)
    return labels


def crates(request):
    if request.method == "POST":
        if "label" not in request.POST:
            return HttpResponseForbidden()
    if request.method == "POST":
        Crate.objects.create(label=request.POST["label"].strip())
        send_mail("New crate", "", "a@example.org", ["b@example.org"])
    found = Crate.objects.exclude(label="hidden")
    return JsonResponse({"labels": labelled(found), "id": uuid.uuid4(), "at": timezone.now()})
-- shop/tests.py --
from django.test import TestCase


class Crates(TestCase):
    def test_add(self):
        self.assertContains(self.client.post("/crates/", {"label": "figs"}), "figs")

    def test_refuse(self):
        self.assertEqual(self.client.post("/crates/").status_code, 403)

    def test_list(self):
        self.assertContains(self.client.get("/crates/"), "[]")
"""
NESTED = ':\n        if "label" not in request.POST:\n            return'
LOOP = "labels = []\n    for crate in crates:\n        labels.append(crate.label)\n    return labels"
MAIL = '        send_mail("New crate", "", "a@example.org", ["b@example.org"])\n'
HIDDEN = '    Crate.objects.create(label="hidden")\n'
EDITS = {
    "merged conditions": ("crates", NESTED, ' and "label" not in request.POST:\n        return', "proven", ""),
    "a comprehension": ("labelled", LOOP, "return [crate.label for crate in crates]", "proven", ""),
    "another response": ("crates", "Forbidden()", "Forbidden('No')", "rejected", "'No'"),
    "another time": ("crates", "now()", "now() - timezone.timedelta(hours=1)", "rejected", "Behaviour changed"),
    "one more row": ("crates", "    found =", HIDDEN + "    found =", "rejected", "in shop_crate"),
    "a lost filter": ("crates", 'exclude(label="hidden")', "all()", "gap", "asks the database"),
    "a lost mail": ("crates", MAIL, "", "gap", "only the old code calls django.core.mail.send_mail"),
    "an idle call": ("crates", ".strip()", "", "gap", "strip()` differ from"),
}  # fmt: skip


@pytest.mark.parametrize("case", EDITS)
async def test_a_django_view(shared_workspace, web_python, case):
    name, old, new, outcome, words = EDITS[case]
    workspace = shared_workspace(SITE + RUNNERS["manage.py"] + VIEWS, python=web_python)
    assert_outcome(await compared(workspace, name, old, new, path="shop/views.py"), outcome, words)


SERVICE = """
-- shop.py --
from typing import Annotated

from fastapi import Depends, FastAPI, HTTPException
from sqlalchemy import create_engine, select
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column
from sqlalchemy.pool import StaticPool

engine = create_engine("sqlite://", connect_args={"check_same_thread": False}, poolclass=StaticPool)
app = FastAPI()


class Base(DeclarativeBase):
    pass


class Crate(Base):
    __tablename__ = "crate"
    id: Mapped[int] = mapped_column(primary_key=True)
    label: Mapped[str]


def open_session():
    with Session(engine) as session:
        yield session


@app.post("/crates/{label}")
def add(label: str, session: Annotated[Session, Depends(open_session)]):
    known = session.scalar(select(Crate).where(Crate.label == label))
    if known is None:
        session.add(Crate(label=label))
        session.commit()
        return {"label": label}
    else:
        raise HTTPException(409)
-- test_shop.py --
from fastapi.testclient import TestClient

from shop import Base, app, engine


def test():
    Base.metadata.drop_all(engine)
    Base.metadata.create_all(engine)
    assert [TestClient(app).post("/crates/figs").status_code for _ in range(2)] == [200, 409]
"""


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
async def test_a_fastapi_endpoint(workspace, web_python, request, database):
    service = SERVICE
    if database == "postgresql":
        url = f"postgresql+psycopg://shop@127.0.0.1:{request.getfixturevalue('postgres')[0]}/postgres"
        service = SERVICE.replace('"sqlite://", connect_args={"check_same_thread": False}', repr(url))
    workspace.write(service).flags["python"] = web_python
    if database == "postgresql":
        assert cli("allow", request.getfixturevalue("postgres")[0], cwd=workspace.root).returncode == 0
    for old, new, outcome, words in [
        ("    else:\n        raise", "    raise", "proven", ""),
        ("label=label)", "label=label, id=1 + 1)", "rejected", "in crate"),
        ("        session.commit()\n", "", "rejected", "in crate"),
    ]:
        assert_outcome(await compared(workspace, "add", old, new), outcome, words)


FRAMES = """
    -- shop.py --
    def totals(frame):
        frame = frame.dropna()
        return frame.assign(total=[row["price"] * row["count"] for _, row in frame.iterrows()])
    -- test_shop.py --
    import pandas

    from shop import totals


    def test():
        assert len(totals(pandas.DataFrame({"price": [1.5, 2.0], "count": [2, 3]}))) == 2
"""
BY_ROW = '[row["price"] * row["count"] for _, row in frame.iterrows()]'


@pytest.fixture(scope="module")
def pandas_python(environment, tmp_path_factory):
    return str(
        environment(tmp_path_factory.mktemp("frames") / "venv", "--compile-bytecode", "pytest", "pandas")
    )


@pytest.mark.parametrize(
    ("old", "new", "outcome", "words"),
    [
        (BY_ROW, 'frame["price"] * frame["count"]', "proven", ""),
        (BY_ROW, '(frame["price"] * frame["count"]).astype("float32")', "rejected", "float32"),
        ("    frame = frame.dropna()\n", "", "gap", "`frame.dropna()` differ from `frame`"),
    ],
)
async def test_a_function_that_takes_a_data_frame(shared_workspace, pandas_python, old, new, outcome, words):
    workspace = shared_workspace(FRAMES, python=pandas_python)
    assert_outcome(await compared(workspace, "totals", old, new), outcome, words)
