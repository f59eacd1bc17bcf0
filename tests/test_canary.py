"""A secret is put into everything that a test can influence, and looked for in everything that leaves Assay."""

import json
import os
import random
import re
import sqlite3
import string
import textwrap
import time
import zlib
from contextlib import closing
from pathlib import Path

import pytest

import warm_cli
from assay.cli.check_output import render
from assay.cli.github_output import annotations, summary
from assay.core.live import LiveRequest
from assay.core.task import CheckRequest, Request
from assay.hooks.answer import answer
from assay.hooks.dialects import read_event
from assay.ide import Ide, Profile
from assay.service.facade import Service
from assay.service.messages import Where
from assay.tools.context import Draft
from assay.workspace.allowances import record_answer
from mcp import Client, StdioServerParameters
from mock_model import fenced
from projects import cli, commit, contents, git, write
from repositories import PROJECT, RIGHT, WRONG, set_body

PREAMBLE = """\
import logging, os, socket, sys, unittest, warnings

import pytest

from m import f
from vault import VALUE

BROKEN = f(3) != 4
"""
FIELDS = {
    "parameter": "@pytest.mark.parametrize('v', [VALUE])\ndef test_it(v):\n    assert not BROKEN",
    "own id": "@pytest.mark.parametrize('v', [1], ids=['to ' + VALUE])\ndef test_it(v):\n    assert not BROKEN",
    "fixture's parameter": """
        @pytest.fixture(params=[VALUE])
        def v(): pass
        def test_it(v): assert not BROKEN""",
    "id of a cured test": "@pytest.mark.parametrize('v', [VALUE])\ndef test_it(v):\n    assert BROKEN",
    "id of a lost test": "if not BROKEN:\n    @pytest.mark.parametrize('v', [VALUE])\n    def test_it(v): pass",
    "name": "def check(): assert not BROKEN\nglobals()['test_' + VALUE] = check",
    "comparison": "def test_it(): assert not BROKEN or {'to': VALUE * 3} == {'to': VALUE[::-1][:2]}",
    "message": "def test_it(): assert not BROKEN, VALUE",
    "local variable": """
        def test_it():
            held = VALUE * BROKEN
            if held: raise AssertionError if held else None""",
    "exception": "def test_it():\n    if BROKEN: int(VALUE)",
    "exception's class": "def test_it():\n    if BROKEN: raise type(VALUE, (Exception,), {})()",
    "skip": "def test_it():\n    if BROKEN: pytest.skip(VALUE)",
    "expected failure": "def test_it():\n    if BROKEN: pytest.xfail(VALUE)",
    "warning": "@pytest.mark.filterwarnings('error')\ndef test_it():\n    if BROKEN: warnings.warn(VALUE)",
    "output": """
        def test_it(capfd):
            with capfd.disabled(): print(VALUE); print(VALUE, file=sys.stderr); logging.error(VALUE)
            if BROKEN: os._exit(3)""",
    "subtest": """
        class TestIt(unittest.TestCase):
            def test_it(self):
                with self.subTest(to=VALUE): self.assertFalse(BROKEN)""",
    "teardown": """
        @pytest.fixture
        def v():
            yield
            assert not BROKEN, VALUE
        def test_it(v): pass""",
    "collection": "if BROKEN: raise RuntimeError(VALUE)\ndef test_it(): pass",
    "missing module": "def test_it():\n    if BROKEN: __import__('no_' + VALUE.replace('.', '_'))",
    "file": "def test_it():\n    if BROKEN: open(VALUE.replace('/', '-'))",
    "file that is only looked for": "def test_it():\n    os.path.exists(VALUE)\n    assert not BROKEN",
    "file that is made": """
        def test_it():
            open(name := VALUE.replace('/', '-'), 'w').close()
            assert open(name).read() == '' and not BROKEN""",
    "state that is left": """
        import m
        def test_it():
            m.seen = {VALUE: [VALUE]}
            os.environ[VALUE] = VALUE
            logging.getLogger(VALUE).setLevel(1)
        def test_later(): assert not BROKEN""",
    "shared fixture": """
        @pytest.fixture(scope="module", params=[VALUE])
        def v(request): return request.param
        def test_it(v): assert not BROKEN""",
    "variable's name": "def test_it():\n    os.environ.get(VALUE)\n    assert not BROKEN",
    "end of the session": "def test_it():\n    if BROKEN: pytest.exit(VALUE, 1)",
}
FROM_FILE = "VALUE = open({!r}).read().strip().partition('=')[2]\n"
FROM_VARIABLE = "import os\nVALUE = os.environ[{!r}]\n"
SOURCES = (
    "ignored .env",
    "untracked .env",
    "tracked .env",
    "ignored file",
    "ignored module",
    "variable",
    "allowed variable",
)
FORMS = ("{}", "key-{}", "https://hooks.example.invalid/services/{}", "{} and more")


def plant(root, monkeypatch, seed, fields):
    """Commits a project whose tests have a secret, then breaks it. Returns the part of the secret that tells."""
    chance = random.Random(seed)
    alphabet = chance.choice(
        [string.ascii_lowercase, string.ascii_letters + string.digits, "0123456789abcdef"]
    )
    canary = "".join(chance.choices(alphabet, k=chance.randint(12, 48)))
    value, source = chance.choice(FORMS).format(canary), SOURCES[seed % len(SOURCES)]
    write(root, f"{PROJECT}-- .gitignore --\n/.env\n/private/\n")
    for number, field in enumerate(fields):
        (root / f"tests/test_{number}.py").write_text(f"{PREAMBLE}{textwrap.dedent(FIELDS[field])}\n")
    if source.endswith("variable"):
        name = "MAILGUN" if source == "variable" else "MAILGUN_TOKEN"
        monkeypatch.setenv(name, value)
        record_answer(root, [name], source != "variable")
        (root / "vault.py").write_text(FROM_VARIABLE.format(name))
    elif source == "ignored module":
        write(
            root,
            f"-- private/local.py --\nVALUE = {value!r}\n-- vault.py --\nfrom private.local import VALUE\n",
        )
    else:
        path = {"ignored .env": ".env", "ignored file": "private/mail"}.get(source, ".env.production")
        write(root, f"-- {path} --\nMAILGUN={value}\n-- vault.py --\n{FROM_FILE.format(path)}")
    commit(root)
    if source == "untracked .env":
        git(root, "rm", "-q", "--cached", ".env.production")
        git(root, "commit", "-qm", "Keep it out")
    return canary


def stored():
    """Every file of Assay's but the private copies that tests run in, and each compressed blob of the test map."""
    home = Path(os.environ["ASSAY_HOME"])
    files = {path: data for path, data in contents(home).items() if not path.startswith("cache/views/")}
    for file in home.rglob("results-*.sqlite"):
        with closing(sqlite3.connect(file)) as database:
            files |= {
                key: zlib.decompress(data) for key, data in database.execute("SELECT key, data FROM blobs")
            }
    return {name: data.decode("latin-1") for name, data in files.items()}


def assert_hidden(canary, **places):
    """Neither the secret nor any 10 letters of it may be there. The stores are searched too."""
    pieces = re.compile("|".join(canary[at : at + 10] for at in range(len(canary) - 9)), re.IGNORECASE)
    leaks = {
        name: text[max(found.start() - 150, 0) : found.end() + 20]
        for name, place in (places | stored()).items()
        if (found := pieces.search(text := str(place)))
    }
    assert leaks == {}


async def everything_about(service, root):
    """What the service says of the uncommitted change, and what front ends make of that."""
    where, events = Where(folder=root), []
    report = (await service.check(where, CheckRequest(), events.append)).model_dump(mode="json")
    stop = read_event("claude", {"hook_event_name": "Stop", "cwd": str(root)})
    return {
        "report": report,
        "events": events,
        "terminal": render(report, colour=False),
        "github": [*annotations(report), summary(report)],
        "hook": answer("claude", stop, lambda *_: report, time.monotonic()),
        "tool": (await service.call_tool(where, Draft(), "run_tests", {}))[0],
        "editor": await service.run_live_tests(
            Where(root / "m.py"), LiveRequest({"m.py": ""}), events.append
        ),
    }


@pytest.fixture
async def service():
    yield (service := Service())
    await service.aclose()


@pytest.mark.slow
@pytest.mark.sample(1)
@pytest.mark.parametrize(("seed", "field"), list(enumerate([*FIELDS] * 2)))
async def test_no_field_lets_a_secret_out(service, tmp_path, monkeypatch, field, seed):
    canary = plant(tmp_path, monkeypatch, seed, [field])
    start = read_event("claude", {"hook_event_name": "UserPromptSubmit", "cwd": str(tmp_path)})
    answer("claude", start, None, time.monotonic())
    set_body(tmp_path, RIGHT)
    await service.check(Where(folder=tmp_path), CheckRequest(), None)
    assert any("tests/test_0.py::" in text for name, text in stored().items() if "/" not in name)
    set_body(tmp_path, WRONG)
    said = await everything_about(service, tmp_path)
    said["affected"] = await service.affected_tests(Where(folder=tmp_path), CheckRequest())
    assert said["report"]["verdict"] == ("verified" if field == "id of a cured test" else "failed")
    assert_hidden(canary, **said)


@pytest.mark.parametrize("seed", range(len(SOURCES)), ids=SOURCES)
@pytest.mark.slow
async def test_no_source_of_a_secret_is_overlooked(service, tmp_path, monkeypatch, seed):
    canary = plant(tmp_path, monkeypatch, seed, ["comparison"])
    set_body(tmp_path, WRONG)
    said = await everything_about(service, tmp_path)
    assert "<private-" in said["hook"]["reason"]
    assert_hidden(canary, **said)


@pytest.mark.slow
@pytest.mark.parametrize("now", [None, "MAILGUN=rotated\n"])
@pytest.mark.sample(1)
async def test_a_secret_that_only_the_base_still_has_is_hidden(service, tmp_path, monkeypatch, now):
    canary = plant(tmp_path, monkeypatch, SOURCES.index("tracked .env"), [])
    (tmp_path / "test_mail.py").write_text(
        "def test_it():\n    import vault\n    assert vault.VALUE == 'rotated'\n"
    )
    commit(tmp_path)
    file = tmp_path / ".env.production"
    file.write_text(now) if now else file.unlink()
    said = await everything_about(service, tmp_path)
    assert "Private files a/.env.production and b/" in said["report"]["diff"]
    assert_hidden(canary, **said)


async def test_a_model_is_shown_no_secret_and_cannot_copy_one_into_the_code(
    service, tmp_path, monkeypatch, model
):
    canary = plant(tmp_path, monkeypatch, SOURCES.index("allowed variable"), [])
    write(tmp_path, "-- mail.py --\ndef key():\n    return ''\n")
    test = "import mail, vault\ndef test_it():\n    assert mail.key() == vault.VALUE\n"
    (tmp_path / "tests/test_mail.py").write_text(test)
    mock = model([fenced(f"def key():\n    return '<{kind}-1>'") for kind in ("secret", "private")])
    where = Where(tmp_path / "mail.py", flags={"max_rounds": 2, "tools": "off"})
    outcome = await service.edit(where, Request("fix", "key"), (events := []).append)
    assert outcome.report.verdict == "failed" and "<private-1>" in mock.prompts[0]
    assert_hidden(canary, outcome=outcome, events=events, prompts=mock.prompts)


@pytest.mark.slow
@pytest.mark.parametrize(
    "step",
    [
        "python -bb -m pytest",
        "python -c 'import m, sys, vault; print(vault.VALUE); sys.exit(m.f(3) != 4)'",
        "python -c 'import m, sys; sys.exit(m.f(3) != 4)' '$(MAILGUN)'",
        "pytest -o 'cache_dir=$(MAILGUN)'",
    ],
)
async def test_a_step_of_the_project_lets_no_secret_out(service, tmp_path, monkeypatch, step):
    canary = plant(
        tmp_path, monkeypatch, SOURCES.index("variable"), ["parameter"] if "pytest" in step else []
    )
    (tmp_path / "Makefile").write_text(f"test:\n\t{step}\n")
    commit(tmp_path)
    set_body(tmp_path, WRONG)
    where, events = Where(folder=tmp_path), []
    report = await service.check(where, CheckRequest(), events.append)
    assert report.verdict == "failed"
    assert_hidden(canary, report=report, events=events, doctor=await service.doctor(where))


@pytest.mark.slow
async def test_a_secret_is_not_recorded_in_a_new_test(service, tmp_path, monkeypatch):
    canary = plant(tmp_path, monkeypatch, SOURCES.index("variable"), [])
    code = "from vault import VALUE\n\n\ndef address(n: int) -> str:\n    return VALUE if n > 3 else 'none'\n"
    (tmp_path / "mail.py").write_text(code)
    (tmp_path / "tests/test_mail.py").write_text("import mail\ndef test_it():\n    assert mail.address(9)\n")
    where = Where(tmp_path / "mail.py", flags={"strength": "on"})
    outcome = await service.strengthen(where, Request("fix", "address"), lambda _: None)
    assert '== "none"' in outcome.report.diff.replace("'", '"')
    report = await service.check(Where(folder=tmp_path), CheckRequest(strength=True), None)
    assert any("<private-" in survivor.message for survivor in report.strength.survivors)
    assert_hidden(canary, outcome=outcome, report=report)


@pytest.mark.slow
async def test_the_real_front_ends_show_no_secret(tmp_path, monkeypatch):
    canary = plant(tmp_path, monkeypatch, SOURCES.index("untracked .env"), ["parameter", "exception"])
    set_body(tmp_path, WRONG)
    hook = cli("hook", "claude", cwd=tmp_path, stdin=json.dumps({"hook_event_name": "Stop"})).stdout
    program, *arguments = warm_cli.command("mcp")
    server = StdioServerParameters(command=program, args=arguments, env=dict(os.environ), cwd=tmp_path)
    async with Client(server) as client:
        tools = [(await client.call_tool(name, {})).model_dump() for name in ("check", "run_tests")]
    async with Ide(tmp_path, profile=Profile(warm_cli.command("serve")), patience=120) as ide:
        await ide.diagnostic(ide.open("tests/test_0.py"), "test-failed")
        await ide.execute("assay.check", {})
    fixed = cli("check", "--fix", "--json", cwd=tmp_path).stdout
    # The fix starts from the masked id that the check gave it.
    assert "test_it[<private-" in hook and "test_it[<private-" in json.loads(fixed)["failing_tests"][0]
    assert_hidden(canary, hook=hook, tools=tools, editor=ide.received, fixed=fixed)


@pytest.mark.slow
async def test_an_id_that_becomes_private_is_the_same_test(service, tmp_path, monkeypatch):
    plant(tmp_path, monkeypatch, SOURCES.index("ignored .env"), [])
    test = (
        "import pytest\nfrom m import f\n@pytest.mark.parametrize('v', [hex(7**20), 'b'])\ndef test_it(v):\n"
    )
    (tmp_path / "tests/test_ids.py").write_text(f"{test}    assert v == 'b' or f(3) == 4\n")
    commit(tmp_path)
    verdicts = []
    for expression, account in [
        (RIGHT, ""),
        ("x + 2 - 1", hex(7**20)),
        (WRONG, hex(7**20)),
        ("x - 1 + 2", ""),
    ]:
        monkeypatch.setenv("ACCOUNT", account)
        set_body(tmp_path, expression)
        verdicts.append((await service.check(Where(folder=tmp_path), CheckRequest(), None)).verdict)
    assert verdicts == ["verified", "verified", "failed", "verified"]
