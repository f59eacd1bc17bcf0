"""Warm processes, shortcuts and chance must never change a verdict."""

from contextlib import suppress

import psutil
import pytest

from assay.core.errors import InputError
from assay.syntax.slicing import sliced
from assay.syntax.statement_diff import compare
from projects import children

PLAIN = "-- m.py --\ndef f():\n    return 1\n-- test_m.py --\nfrom m import f\n\n\ndef test_f():\n    assert f() == 1\n"


@pytest.mark.pyright
@pytest.mark.slow
async def test_pyright_and_the_workers_come_back_after_being_killed(workspace):
    workspace.write(PLAIN)
    assert (await workspace.verify("m.py", "return 1", "return 0 + 1")).verdict == "verified"
    victims = children("langserver") + children("_assay_worker")
    assert victims
    for victim in victims:
        with suppress(psutil.NoSuchProcess):
            victim.kill()
    assert (await workspace.verify("m.py", "return 1", "return 2")).failing_tests == ["test_m.py::test_f"]
    assert "pyright" in (await workspace.verify("m.py", "return 1", "return len([1]) or len(1)")).message
    assert (await workspace.verify("m.py", "return 1", "return 1 + 0")).verdict == "verified"


@pytest.mark.pyright
@pytest.mark.slow
async def test_a_check_that_cannot_run_is_never_counted_as_passed(workspace, monkeypatch):
    workspace.write(PLAIN + "-- ruff.toml --\nnot toml\n")
    report = await workspace.verify("m.py", "return 1", "return 0 + 1")
    assert report.verdict == "unproven" and report.diff and "ruff could not run" in report.gaps[0]
    await workspace.write("-- ruff.toml --\n").engine.aclose()
    monkeypatch.setattr("assay.checkers.pyright._command", lambda _: ["/bin/true", "/bin/true"])
    report = await workspace.verify("m.py", "return 1", "return 0 + 1")
    assert report.verdict == "verified" and "pyright could not check m.py" in report.notes[0]
    report = await workspace.write("-- pyrightconfig.json --\n{}").verify("m.py", "return 1", "return 0 + 1")
    assert report.verdict == "unproven" and "pyright could not check m.py" in report.gaps[0]
    assert (await workspace.run("fix", "m.py")).report.verdict == "unproven"


@pytest.mark.sample(1)
async def test_no_state_leaks_between_candidates(both_paths):
    both_paths.write("""
        -- m.py --
        SEEN = []


        def f():
            SEEN.append(1)
            return len(SEEN)
        -- test_m.py --
        import os, tempfile
        from m import f


        def test_f():
            for folder in (".", tempfile.gettempdir(), os.path.expanduser("~")):
                open(os.path.join(folder, "once"), "x").close()
            assert f() == 1
    """)
    edits = ["len(SEEN) + 1", "len(SEEN) + 0", "len(SEEN) + 2", "len(SEEN) - 0"]
    verdicts = [(await both_paths.verify("m.py", "len(SEEN)", new)).verdict for new in edits]
    assert verdicts == ["failed", "verified", "failed", "verified"]


@pytest.mark.slow
async def test_a_warm_worker_notices_a_new_conftest_and_new_configuration(workspace):
    workspace.write(PLAIN)
    assert (await workspace.verify("m.py", "return 1", "return 2")).verdict == "failed"
    workspace.write("-- conftest.py --\ncollect_ignore = ['test_m.py']\n")
    assert (await workspace.verify("m.py", "return 1", "return 2")).verdict == "unproven"
    workspace.write("-- conftest.py --\n")
    assert (await workspace.verify("m.py", "return 1", "return 2")).verdict == "failed"
    workspace.write("-- pyproject.toml --\n[tool.pytest.ini_options]\naddopts = '-k nothing'\n")
    assert (await workspace.verify("m.py", "return 1", "return 2")).verdict == "unproven"


async def test_a_function_that_ran_at_import_is_not_judged_by_a_swap(workspace):
    workspace.write("""
        -- m.py --
        def f():
            return 1


        FIRST = f()
        -- test_m.py --
        import m


        def test_f():
            assert m.f() == m.FIRST
    """)
    assert (await workspace.verify("m.py", "return 1", "return 2")).verdict == "verified"


@pytest.mark.slow
async def test_a_flaky_test_is_named_and_is_neither_blamed_nor_proof(workspace, monkeypatch):
    # With this many repeats, a coin that always falls the same way is a one in a billion event.
    monkeypatch.setattr("assay.testing.tester.Tester.find_flaky.__defaults__", (30,))
    monkeypatch.setattr("assay.testing.tester.REPEATS", 30)
    monkeypatch.setattr("assay.testing.tester._VOUCHING", 30)
    workspace.write("""
        -- m.py --
        def f():
            return 1


        def g():
            return 1
        -- test_m.py --
        import os
        from m import f, g


        def test_steady():
            assert f()


        def test_flaky():
            assert f() != 13 and g() and os.urandom(1)[0] % 2
    """)
    also_steady = await workspace.verify("m.py", "f():\n    return 1", "f():\n    return 2")
    assert also_steady.verdict == "verified" and "test_m.py::test_flaky" in also_steady.notes[0]
    for _ in range(3):  # A lucky pass is not kept for the next check.
        only_flaky = await workspace.verify("m.py", "g():\n    return 1", "g():\n    return 2")
        assert only_flaky.verdict == "unproven"
    assert (await workspace.run("fix", "m.py::g")).report.verdict == "clean"
    broken = await workspace.verify("m.py", "f():\n    return 1", "f():\n    return 13")
    assert broken.gaps == ["test_m.py::test_flaky is flaky, but never passed with the edit"], broken.message


async def test_a_test_that_cannot_run_twice_in_one_process_is_not_excused_as_flaky(workspace, few_repeats):
    workspace.write("""
        -- m.py --
        def f():
            return 1
        -- test_once.py --
        from m import f

        SEEN = []


        def test_once():
            SEEN.append(f())
            assert SEEN == [1]
    """)
    report = await workspace.verify("m.py", "return 1", "return 2", fork=False)
    assert (report.verdict, report.failing_tests) == ("failed", ["test_once.py::test_once"])


async def test_an_edit_that_the_files_encoding_cannot_hold_is_rejected(workspace):
    workspace.write(PLAIN.replace("def f", "# coding: latin-1\ndef f", 1))
    report = await workspace.verify("m.py", "return 1", "return len('\u20ac')")
    assert report.verdict == "failed" and "does not fit the file's encoding" in report.message


async def test_an_edit_that_rewrites_the_tests_as_they_run_is_rejected(workspace):
    workspace.write(PLAIN)
    report = await workspace.verify(
        "m.py", "return 1", "with open('test_m.py', 'a') as file:\n        return file.write(' ')"
    )
    assert "running the tests changed test_m.py" in report.message


LARGE = (
    "def size():\n    return 1\n\n\ndef user():\n    return size() + other()\n\n\ndef other():\n    return 2\n"
    + "".join(f"\n\ndef filler_{n}(x):\n    return x + {n}\n" for n in range(200))
)


def test_a_slice_keeps_what_an_edit_can_affect_on_the_same_lines():
    _, new = sliced(compare("m.py", LARGE, LARGE.replace("return 1\n", "return 3\n", 1)))
    assert new.count("\n") == LARGE.count("\n")
    assert "size() + other()" in new and "return 2" in new and "x + 7" not in new


@pytest.mark.pyright
async def test_a_type_error_caused_elsewhere_in_a_large_file_is_found(workspace):
    workspace.write(f"-- m.py --\n{LARGE}")
    report = await workspace.verify("m.py", "size():\n    return 1", "size():\n    return 'one'")
    assert "m.py:6: reportOperatorIssue" in report.notes[0]


async def test_input_beyond_the_limits_is_refused_with_a_reason(workspace):
    workspace.write(PLAIN)
    nested = await workspace.verify("m.py", "return 1", f"return {'(' * 500}1{')' * 500}")
    assert nested.verdict == "failed" and "too many nested parentheses" in nested.message
    for terms in (1500, 50_000):
        chained = await workspace.verify("m.py", "return 1", "return 1" + " + 0" * terms)
        assert chained.verdict == "failed" and "nested too deeply" in chained.message
    (workspace.root / "huge.py").write_text("#" * 5_000_001)
    with pytest.raises(InputError, match="over 5 MB"):
        await workspace.run("fix", "huge.py")
    with pytest.raises(InputError, match="over 5 MB"):
        await workspace.verify("m.py", "return 1", "return 1  #" + "x" * 5_000_001)
