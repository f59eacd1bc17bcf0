"""Private text is known by where it comes from, whatever was done to it on the way."""

import base64
import html
import json
import os
import re
import sqlite3
from contextlib import closing
from urllib.parse import quote

import pytest

from assay.core.redaction import redacted_report
from assay.core.report import Report
from assay.workspace import secrets
from assay.workspace.files import Files
from assay.workspace.project import find_project
from projects import commit, git, write

PRIVATE = {
    "instance/config.py": ('SIGNING: str = "{}"', "plum-Tr33/\\'stone&moss<7>"),
    "secrets/prod.env": ("export PHRASE={}", "gentle walrus paints eleven fences"),
    "backend/.env.local": ("WORD='{}'  # rotate it", "Grüße-aus-Łódź-пароль"),
    "secrets/one.json": ('{{"a": 1, "door": "{}"}}', "kx93ma0qz7vw21rr"),
    "secrets/deep/no-suffix": ("{}", "onlylettersinthisone"),
    "secrets/logins.csv": ("user,word\nmira,{}", "zq81-hhw2-77ab-c0de"),
    "secrets/site.yaml": ("mail:\n  relay: {}", "relay.internal.invalid"),
}
DISGUISES = {
    "plain": str,
    "repr": repr,
    "repr twice": lambda text: repr(repr(text)),
    "ascii": ascii,
    "bytes": lambda text: repr(text.encode()),
    "json": json.dumps,
    "url": quote,
    "html": html.escape,
    "upper": lambda text: text.upper() if text.isascii() else text,
    "shortened": lambda text: f"'{text[:5]}...{text[-5:]}'",
    "start": lambda text: text[:13],
    "end": lambda text: text[-13:],
    "base64": lambda text: base64.b64encode(text.encode()).decode(),
}
SHOP = """
    -- .gitignore --
    instance/
    secrets/
    *.log
    *.txt
    -- shop.py --
    def total_price(basket):
        return sum(item.weight for item in basket)
    """


@pytest.fixture
def root(tmp_path):
    return write(tmp_path, SHOP)


def redactor(root, shown=""):
    return secrets.redactor_for(Files(find_project(root, root)), shown)


def left_of(message):
    """What is neither a placeholder nor punctuation."""
    return "".join(filter(str.isalnum, re.sub(r"<(secret|private)-\d+>|^b'", "", message)))


@pytest.mark.parametrize("method", ["redact", "redact_output"])
def test_no_disguise_of_a_private_value_gets_through(root, monkeypatch, method):
    commit(root)
    for path, (form, value) in PRIVATE.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(form.format(value) + "\n", encoding="utf-8")
    monkeypatch.setenv("AWS_ANYTHING", "north-star 4471 anchor")
    redact = getattr(redactor(root), method)
    leaks = {
        (value, name): redact(disguise(value))
        for value in [*(value for _, value in PRIVATE.values()), "north-star 4471 anchor"]
        for name, disguise in DISGUISES.items()
        if len(left_of(redact(disguise(value)))) > 2
    }
    assert leaks == {}


def test_a_failure_stays_usable_though_private_files_repeat_it(root):
    failure = "assert 3 == 4\n +  where 3 = total_price([1, 2])\nIndexError: list index out of range"
    write(root, "-- .env --\nDEBUG=true\nPORT=80\nDB_PASSWORD=hunter2\nMODE=verified\n")
    (root / "last-run.txt").write_text(failure)
    (root / "shop copy.txt").write_text((root / "shop.py").read_text())
    commit(root)
    write(root, "-- instance/env/pyvenv.cfg --\n-- instance/env/bin/tool --\nRecursion went too deep\n")
    hidden = redactor(root)
    assert hidden.redact_output("Recursion went too deep", ["instance/env/bin/tool"]).endswith("too deep")
    for text in (failure, (root / "shop.py").read_text(), "verified: True on port 80"):
        assert hidden.redact_output(text) == hidden.redact(text) == text
    assert hidden.redact_output("KeyError: 'DB_PASSWORD=hunter2'") == "KeyError: 'DB_PASSWORD=<private-1>'"
    assert hidden.restore("x = '<private-1>'") == "x = '<private-1>'"


def test_common_words_of_private_prose_do_not_blank_a_prompt(root):
    write(
        root,
        "-- notes.txt --\nKeep the signature short.\nRead the comments and mail.\nMind the style guide.\n",
    )
    prompt = "Keep the signature, the comments and the style."
    assert redactor(root).redact(prompt) == prompt


def test_a_file_that_a_test_opened_counts_whatever_its_size_or_kind(root):
    commit(root)
    (root / "huge.txt").write_text("filler line\n" * 30_000 + "quiet marmot sings twice\n")
    (root / "run.log").write_text("connected as warden-of-the-gate\n", encoding="utf-16")
    (root / "secrets").mkdir()
    with closing(sqlite3.connect(root / "secrets/users.db")) as database, database:
        database.execute("create table users as select 'ada' as name, 'lantern-oak-5521' as word")
    message = "quiet marmot sings twice, warden-of-the-gate == lantern-oak-5521"
    hidden = redactor(root).redact_output(message, ["huge.txt", "run.log", "secrets/users.db", "shop.py"])
    assert left_of(hidden) == ""


def test_an_ignored_file_that_the_user_chose_is_shown_without_its_credentials(root):
    source = 'def connect_to_the_warehouse():\n    pass\n\nAPI_TOKEN: str = "fern-ladder-9931"\n'
    write(root, f"-- instance/job.py --\n{source}")
    commit(root)
    assert redactor(root, "instance/job.py").redact(source) == source.replace(
        "fern-ladder-9931", "<secret-1>"
    )


@pytest.mark.parametrize("trouble", ["damaged index", "no git", "no repository", "submodule"])
def test_ignored_files_stay_private_when_git_does_not_list_them(root, monkeypatch, trouble):
    write(
        root,
        "-- lib/.gitignore --\n*.cfg\n!kept.cfg\n-- lib/kept.cfg --\n-- lib/own.cfg --\ntulip-harbour-88\n",
    )
    if trouble == "submodule":
        commit(root / "lib")
    if trouble != "no repository":
        commit(root)
    if trouble == "damaged index":
        (root / ".git/index").write_bytes(b"damaged")
    if trouble == "no git":
        monkeypatch.setenv("PATH", os.devnull)
    assert redactor(root).redact("got tulip-harbour-88") == "got <secret-1>"
    assert not secrets.is_private(Files(find_project(root, root)), "lib/kept.cfg")


def test_nothing_is_read_until_a_message_needs_it(root, monkeypatch):
    write(root, "-- .env --\nKEY=tulip-harbour-88\n")
    git(root, "init", "-q")
    read, text_of = [], secrets._text_of
    monkeypatch.setattr(
        secrets, "_text_of", lambda file, **how: read.append(file.name) or text_of(file, **how)
    )
    hidden = redactor(root)
    assert (hidden.redact_output(""), read) == ("", [])
    hidden.redact_output("assert 3 == 4")
    redactor(root).redact_output("assert 3 == 5")
    assert read == [".env"]


@pytest.mark.parametrize(
    ("name", "value", "is_hidden"),
    [
        ("MAILGUN", "correcthorsebattery", True),
        ("SLACK_WEBHOOK_URL", "https://hooks.example.invalid/T01/B02/x9Kq", True),
        ("CALLBACK", "/services/T01/B02/x9Kq", True),
        ("ACCOUNT", "4815162342", True),
        ("DOOR_PASSWORD", "8080", True),
        ("PORT", "8080", False),
        ("VERBOSE", "False", False),
        ("LANG", "en_GB.UTF-8", False),
        ("TOOLS", os.path.dirname(os.__file__), False),
        ("FEATURE", "total_price", False),
    ],
)
def test_a_variable_is_private_unless_it_is_plainly_harmless(root, monkeypatch, name, value, is_hidden):
    monkeypatch.setenv(name, value)
    assert (value not in redactor(root).redact_output(f"assert '{value}' == 'x'")) == is_hidden


def test_a_value_that_names_a_part_of_the_project_blanks_no_path(root):
    write(root, "-- .env --\nPOSTGRES_DB=corner_shop\n-- corner_shop/test_till.py --\n")
    assert redactor(root).redact("corner_shop/test_till.py:3") == "corner_shop/test_till.py:3"


def test_a_masked_id_is_the_same_each_time_and_differs_for_each_secret(root):
    write(root, "-- .env --\nA=tulip-harbour-88\nB=lantern-oak-5521\nC=total_price\n")
    ids = [f"t.py::T::total_price[{value}]" for value in ("tulip-harbour-88", "lantern-oak-5521", "1-2")]
    first, second, plain = map(redactor(root).mask_id, ids)
    assert re.fullmatch(r"t\.py::T::total_price\[<private-\d+>]", first) and first != second
    assert (redactor(root).mask_id(ids[1]), plain) == (second, ids[2])


def test_a_report_keeps_the_words_that_programs_act_on(root):
    write(root, "-- .env --\nDB_PASSWORD=unproven\nTOKEN=tulip-harbour-88\n")
    text, fields = "+key = 'tulip-harbour-88'", {"verdict": "unproven", "message": "", "trace_id": "1"}
    checked, fixed = (
        redacted_report(Report(action=action, diff=text, notes=[text], **fields), redactor(root))
        for action in ("check", "fix")
    )
    assert checked.verdict == "unproven" and "tulip" not in checked.model_dump_json()
    assert (fixed.diff, fixed.notes) == (text, checked.notes)
