"""`assay mcp` on stdio, through the MCP SDK's own client."""

import asyncio
import os
import re
from pathlib import Path

import pytest

import warm_cli
from assay.execution.sandbox_levels import available_levels
from mcp import Client, StdioServerParameters
from projects import commit, contents, git, write

PROJECT = """
-- pyproject.toml --
-- .gitignore --
local.txt
-- local.txt --
kept-from-models
-- .env --
TOKEN=s3cr3t-value-42
-- shop/__init__.py --
-- shop/prices.py --
import os


def double(n: int) -> int:
    return n + 2


LABEL: int = "s3cr3t-value-42"
-- shop/cart.py --
from shop.prices import double


def pair(cents):
    return double(cents)
-- tests/test_cart.py --
from shop.cart import pair


def test_pair():
    assert pair(5) == 10


def test_two():
    assert pair(2) == 4
"""
PRICES = {"path": "shop/prices.py"}


class Calls:
    def __init__(self, client):
        self.client = client

    async def __call__(self, tool, **arguments):
        result = await self.client.call_tool(tool, arguments)
        assert not result.is_error, result.content[0].text
        assert "s3cr3t" not in result.content[0].text
        return result.structured_content

    async def refused(self, tool, **arguments):
        result = await self.client.call_tool(tool, arguments)
        assert result.is_error
        return result.content[0].text


def places(found):
    return [(match["path"], match["line"]) for match in found["matches"]]


def server(root):
    program, *arguments = warm_cli.command("mcp")
    return Client(StdioServerParameters(command=program, args=arguments, env=dict(os.environ), cwd=root))


@pytest.fixture
def root(tmp_path):
    commit(write(tmp_path / "project", PROJECT))
    return tmp_path / "project"


@pytest.fixture(scope="module")
async def shared(tmp_path_factory):
    """One server, on a project with uncommitted work."""
    root = write(tmp_path_factory.mktemp("project"), PROJECT)
    commit(root)
    (root / "shop/cart.py").write_text((root / "shop/cart.py").read_text() + "# Later.\n")
    (root / ".env").write_text("TOKEN=s3cr3t-value-42\nMORE=private-line\n")
    before, opened, finished = contents(root), asyncio.Future(), asyncio.Event()

    async def hold():  # The client must be entered and left by the same task.
        async with server(root) as client:
            opened.set_result(client)
            await finished.wait()

    holding = asyncio.create_task(hold())
    await asyncio.wait([opened, holding], return_when=asyncio.FIRST_COMPLETED)
    yield holding.result() if holding.done() else opened.result(), root
    finished.set()
    await holding
    assert contents(root) == before


@pytest.fixture
async def call(shared):
    calls = Calls(shared[0])
    yield calls
    await calls("edit_file", **PRICES)  # Drops the test's draft.


async def test_every_tool_is_listed_with_its_schemas_and_has_a_test_here(call):
    tools = (await call.client.list_tools()).tools
    assert all(tool.input_schema["type"] == tool.output_schema["type"] == "object" for tool in tools)
    assert {tool.name for tool in tools} == set(re.findall(r'call\("(\w+)"', Path(__file__).read_text()))


async def test_reading_and_searching(call):
    assert (await call("read_file", **PRICES, start=5, end=5))["text"] == "    return n + 2\n"
    assert places(await call("search_code", query=r"def d\w+", regex=True)) == [("shop/prices.py", 4)]
    assert places(await call("search_code", query="kept-from")) == []


async def test_definitions_and_references(call):
    found = await call("find_definition", path="shop/cart.py", name="double")
    assert places(found) == [("shop/prices.py", 4)]
    assert ("shop/cart.py", 5) in places(await call("find_references", **PRICES, name="double"))


async def test_static_checks(call):
    assert "F401" in [finding["rule"] for finding in (await call("lint", **PRICES))["findings"]]
    assert [finding["line"] for finding in (await call("typecheck", **PRICES))["findings"]] == [8]
    assert await call("quality", **PRICES) == {"function": "double", "score": 100, "findings": []}


async def test_running_tests(call):
    tested = await call("run_tests")
    assert (tested["passed"], tested["failed"]) == (1, 1) and "assert 7 == 10" in tested["failures"][0]


@pytest.mark.slow
async def test_tests_are_found_by_a_dotted_label(call):
    everything = await call("run_tests")
    assert await call("run_tests", tests=["tests.test_cart"]) == everything
    one = await call("run_tests", tests=["tests.test_cart.test_two"])
    assert one["passed"] + one["failed"] == 1


async def test_git(call, shared):
    assert (await call("git_status"))["files"] == {"shop/cart.py": " M"}
    changes = (await call("git_diff"))["diff"]
    assert "+# Later." in changes and "private-line" not in changes
    assert [found["subject"] for found in (await call("git_log"))["commits"]] == ["Start"]
    blamed = (await call("git_blame", path="shop/cart.py", start=5))["lines"]
    assert [line["commit"] for line in blamed] == [git(shared[1], "rev-parse", "HEAD")[:7], None]


@pytest.mark.skipif(available_levels() == ["copy"], reason="commands need a sandbox")
async def test_commands_and_tests_see_the_draft_and_cannot_spoil_it(call):
    assert "+    return n * 2" in (await call("edit_file", **PRICES, old="n + 2", new="n * 2"))["diff"]
    snippet = await call("run_snippet", code="from shop.cart import pair; print(pair(21))")
    assert snippet == {"status": 0, "output": "42\n"}
    listed = await call("run_command", command="rm shop/cart.py; ls -A; exit 3")
    assert listed["status"] == 3 and not {".env", "local.txt"} & {*listed["output"].split()}
    assert (await call("run_tests", tests=["tests/test_cart.py::test_pair"]))["passed"] == 1
    assert (await call("verify_edit"))["verdict"] == "verified"


@pytest.mark.skipif(available_levels() == ["copy"], reason="commands need a sandbox")
async def test_the_text_files_that_a_command_writes_can_be_kept(root):
    command = "mkdir -p shop/steps; echo 'N = 1' > shop/steps/first.py; echo x > .env; ln -s /etc/hosts link"
    async with server(root) as client:
        call = Calls(client)
        assert "failed" in await call.refused("generate_files", command=f"{command}; exit 1")
        kept = (await call("generate_files", command=f"{command}; printf '\\0' > blob"))["diff"]
        assert [line for line in kept.split("\n") if line[:1] == "+"] == [
            "+++ b/shop/steps/first.py",
            "+N = 1",
        ]
        assert (await call("run_command", command="cat shop/steps/first.py"))["output"] == "N = 1\n"
    assert not (root / "shop/steps").exists()


@pytest.mark.skipif(available_levels() == ["copy"], reason="commands need a sandbox")
async def test_a_new_file_that_git_would_ignore_is_not_kept(root):
    async with server(root) as client:
        kept = await Calls(client)("generate_files", command="touch shop/local.txt; echo 'N = 1' > shop/n.py")
    assert "shop/n.py" in kept["diff"] and "local.txt" not in kept["diff"]


async def test_moving_and_deleting_stay_in_the_private_view(root):
    async with server(root) as client:
        call = Calls(client)
        assert "shop/basket.py" in (await call("move_file", path="shop/cart.py", to="shop/basket.py"))["diff"]
        assert "def pair" in (await call("read_file", path="shop/basket.py"))["text"]
        assert "-def double" in (await call("delete_file", **PRICES))["diff"]
    assert (root / "shop/cart.py").exists() and (root / "shop/prices.py").exists()
    assert not (root / "shop/basket.py").exists()


async def test_a_whole_text_is_verified(call):
    await call("edit_file", **PRICES, old="n + 2", new="n * 2")
    await call("edit_file", **PRICES)
    text = (await call("read_file", **PRICES))["text"]
    assert (await call("verify_edit", **PRICES, text=text.replace("n + 2", "n - 2")))["verdict"] == "failed"
    good = await call("verify_edit", **PRICES, text=text.replace("n + 2", "n + n"))
    assert good["verdict"] == "verified" and "+LABEL" not in good["diff"]


async def test_bad_calls_are_refused_with_the_reason(root, tmp_path):
    (tmp_path / "outside.py").write_text("x = 1\n")
    (root / "link.py").symlink_to(tmp_path / "outside.py")
    (root / "alias.txt").symlink_to(".env")
    async with server(root) as client:
        call = Calls(client)
        for path in ("../outside.py", str(tmp_path / "outside.py"), "link.py"):
            assert "outside the workspace" in await call.refused("read_file", path=path)
            assert "outside the workspace" in await call.refused("edit_file", path=path, new="")
        for path in (".env", "alias.txt", "local.txt", ".git/config"):
            assert "is private" in await call.refused("read_file", path=path)
        (root / "shop/local.txt").write_text("made later\n")
        assert "is private" in await call.refused("read_file", path="shop/local.txt")
        (root / "shop/key.py").write_text(f"KEY = '''\n{'Ab1+' * 16}\n'''\n")
        assert "Ab1+" not in (await call("read_file", path="shop/key.py", start=2))["text"]
        assert "takes path" in await call.refused("lint", file="shop/cart.py")
        assert "no file" in await call.refused("lint", path="nothing.py")
        assert "usable path" in await call.refused("read_file", path="a\0b")
        assert "regular expression" in await call.refused("search_code", query="(", regex=True)
        assert "revision" in await call.refused("git_diff", revision="--output=x")
        assert "2 times" in await call.refused("edit_file", path="shop/cart.py", old="cents", new="c")
        assert "no edit" in await call.refused("verify_edit")
        assert "no tool" in await call.refused("fly")

        await call("edit_file", path="shop/cart.py", old="def pair", new="def couple")
        (root / "shop/cart.py").write_text("typed = 1\n")
        assert "changed on disk" in await call.refused("verify_edit")
        assert (await call("read_file", path="shop/cart.py"))["text"] == "typed = 1\n"


async def test_check_judges_what_is_on_disk(call):
    assert (
        "no revision nowhere" in (await call.client.call_tool("check", {"base": "nowhere"})).content[0].text
    )
    report = await call("check", staged=True)
    assert (report["action"], report["verdict"], report["diff"]) == ("check", "clean", "")
