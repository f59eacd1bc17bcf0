import pytest

from lsp.bench import BUGGY, FIXED, titles

pytestmark = pytest.mark.asyncio(loop_scope="session")


async def test_ruff_and_pyright_follow_the_typing_and_their_switches(bench):
    ide = bench.ide
    ide.configure(pyright_diagnostics=True)
    buffer = bench.open(FIXED, tests="")
    buffer.replace("name.title()", '"é😋" + missing')

    assert buffer.text_in((await ide.diagnostic(buffer, "F821"))["range"]) == "missing"
    assert buffer.text_in((await ide.diagnostic(buffer, "reportUndefinedVariable"))["range"]) == "missing"
    buffer.move_after("miss")
    assert titles(await ide.actions(buffer))[:2] == ["Assay: fix F821", "Assay: fix reportUndefinedVariable"]

    ide.configure(ruff_diagnostics=False)
    await ide.until(lambda: {d["source"] for d in buffer.diagnostics} == {"assay (pyright)"})
    ide.configure(pyright_diagnostics=False)
    await ide.until(lambda: not buffer.diagnostics)


async def test_a_failing_test_is_shown_at_the_source_line_and_in_the_test(bench):
    ide = bench.ide
    ide.configure(test_diagnostics=True)
    buffer = bench.open()

    failure = await ide.diagnostic(buffer, "test-failed")

    assert buffer.text_in(failure["range"]) == "return sum(prices[1:])"
    assert "22 == 42" in failure["message"]
    (related,) = failure["relatedInformation"]
    tests = ide.open(bench.test_file)
    assert related["location"]["uri"] == tests.uri
    assert tests.text_in(related["location"]["range"]) == "assert total([20, 22]) == 42"
    assert (await ide.diagnostic(tests, "test-failed"))["range"] == related["location"]["range"]
    for document, header in ((buffer, "def total(prices):"), (tests, "def test_total():")):
        lenses = await ide.lenses(document)
        assert titles(lenses) == ["Assay: fix (1 failing test)", "Explain"]
        assert document.text_in(lenses[0]["range"]) == header

    buffer.replace("def total", "# Sums.\ndef total")
    assert buffer.text_in((await ide.diagnostic(buffer, "test-failed"))["range"]) == "return sum(prices[1:])"
    buffer.replace("[1:]", "")
    await ide.save(buffer)
    await ide.until(lambda: not buffer.diagnostics and not tests.diagnostics)


async def test_the_lens_on_a_failing_test_fixes_the_source(bench):
    bench.ide.configure(test_diagnostics=True)
    buffer = bench.open()
    tests = bench.ide.open(bench.test_file)
    await bench.ide.diagnostic(tests, "test-failed")

    started = await bench.ide.pick((await bench.ide.lenses(tests))[0])

    assert (await bench.ide.report(started["trace_id"]))["verdict"] == "verified"
    assert buffer.text == FIXED
    await bench.ide.until(lambda: not tests.diagnostics)


async def test_an_exception_is_shown_where_it_was_raised(bench):
    bench.ide.configure(test_diagnostics=True)
    buffer = bench.open(BUGGY.replace("return sum(prices[1:])", "last = prices[2]\n    return last"))

    failure = await bench.ide.diagnostic(buffer, "test-failed")

    assert buffer.text_in(failure["range"]) == "last = prices[2]"
    assert failure["message"].endswith("IndexError: list index out of range\nprices = [20, 22]")


async def test_no_test_runs_in_an_untrusted_workspace(bench):
    bench.ide.configure(test_diagnostics=True, on_save="apply", trusted=False)
    buffer = bench.open()

    await bench.ide.save(buffer)
    await bench.finish_background()

    assert not await bench.ide.lenses(buffer)
    assert not bench.model.prompts


async def test_a_misspelt_setting_is_named_once(bench):
    bench.ide.configure(maxRound=2)
    buffer = bench.open("import os\n", tests="", at="os")
    await bench.ide.diagnostic(buffer, "F401")
    buffer.type(".path")
    await bench.ide.diagnostic(buffer, "F401")

    (message,) = bench.ide.messages
    assert "maxRound" in message


@pytest.mark.parametrize(
    ("code", "at", "expected"),
    [
        (FIXED, "sum(", ["fix total", "refine total", "generate tests for total"]),
        ("class A:\n    @property\n    def area(self):\n        pass\n", "@prop", ["generate area"]),
        ("def area(\n    side,\n):\n    '''Square it.'''\n", "\n)", ["generate area"]),
        ("def area(side):\n", "def area", ["generate area"]),
        ("def f():\n    return 1\n\n# Parse a date.\n", "Parse", ["generate code from this comment"]),
        ("def test_a():\n    def inner():\n        assert x\n", "assert", ["fix test_a", "refine test_a"]),
        ("def f():\n    return 1\n\n\nLIMIT = 3\n", "LIMIT", []),
    ],
)
async def test_the_light_bulb_fits_the_cursor(bench, code, at, expected):
    buffer = bench.open(code, tests="", at=at)
    assert titles(await bench.ide.actions(buffer)) == [f"Assay: {title}" for title in expected]


async def test_a_project_with_its_own_linter_sees_ruffs_bugs_and_not_its_taste(launch, project):
    (project / ".flake8").write_text("[flake8]\n")
    (project / "m.py").write_text("def f(a):\n    return '{}'.format(a) + missing\n")
    async with launch(project) as ide:
        await ide.diagnostic(buffer := ide.open("m.py"), "F821")
        assert [found["code"] for found in buffer.diagnostics] == ["F821"]


async def test_tests_that_cannot_be_loaded_are_not_passed_over_in_silence(launch, project):
    (project / "m.py").write_text(FIXED)
    (project / "conftest.py").write_text("import not_installed\n")
    (project / "test_m.py").write_text("import m\n\n\ndef test():\n    assert m\n")
    async with launch(project, settings={"test_diagnostics": True}) as ide:
        ide.open("m.py")
        await ide.until(lambda: ide.received["window/showMessage"])
        said = ide.received["window/showMessage"][0]["message"]
        assert "No test could be loaded" in said and "not_installed" in said


@pytest.mark.slow
@pytest.mark.pyright
async def test_a_project_that_chose_mypy_sees_only_certain_bugs_even_without_mypy(launch, project):
    (project / "mypy.ini").write_text("[mypy]\n")
    override = "class A:\n    def f(self, a: int) -> int: ...\n\n\nclass B(A):\n    def f(self, b: int) -> int: ...\n"
    (project / "m.py").write_text(f"{override}\n\nprint(missing)\n")
    async with launch(project, settings={"pyright_diagnostics": True, "ruff_diagnostics": False}) as ide:
        await ide.diagnostic(buffer := ide.open("m.py"), "reportUndefinedVariable")
        assert [found["code"] for found in buffer.diagnostics] == ["reportUndefinedVariable"]
