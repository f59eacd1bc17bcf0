"""`assay solve`: a prompt and some code, with no workspace around them."""

import ast
import asyncio
import re
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from assay.core.encoding import encode
from assay.core.errors import InputError, ModelError
from assay.core.outcome import Outcome
from assay.core.task import Request
from assay.engine.actions.edit import edit
from assay.engine.actions.inspect_file import run_tests, typecheck
from assay.engine.actions.write_tests import write_tests
from assay.engine.engine import Engine
from assay.engine.request.bare_asserts import as_test_module, examples_in
from assay.syntax.statement_diff import compare
from assay.syntax.symbols import body_without_docstring, functions, is_stub, parse, parse_strictly
from assay.workspace.config import load_settings

_REPORTS_A_FAULT = re.compile(
    r"(?i)\b(fix|bugs?|buggy|broken|wrong|incorrect(ly)?|fails?|failing|crash(es)?|raises|errors?|exception|off.by.one"
    r"|should(n't| not)? (return|give|be)|does(n't| not) (work|handle|return)|instead of)\b"
)
_ASKS_FOR_POLISH = re.compile(
    r"(?i)^\W*(please )?(refactor|simplify|clean|tidy|rename|optimi[sz]e|speed up|rewrite|make)\b"
)


def _checked(name: str, value: object) -> str:
    if not isinstance(value, str):
        raise InputError(f"`{name}` must be a string, not {type(value).__name__}.")
    try:
        value.encode()
    except UnicodeError:
        raise InputError(f"`{name}` is not valid Unicode text.") from None
    return value.removeprefix("\ufeff")


def _wanted_name(prompt: str, tests: str) -> str | None:
    """The function that the tests call and the prompt names."""
    calls = [
        node.func.id
        for node in ast.walk(parse(tests) or ast.Pass())
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name)
    ]
    known = {function.name for function in functions(tests)} | set(dir(sys.modules["builtins"]))
    return next((name for name in calls if name not in known and re.search(rf"\b{name}\b", prompt)), None)


def _flags() -> dict[str, object]:
    # Its own tests are written afterwards, for every action, and are no part of the edit.
    return {"python": load_settings([])[0].python or sys.executable, "write_tests": False}


async def _own_tests(engine: Engine, file: Path, prompt: str, outcome: Outcome) -> dict[str, Any]:
    """Fields for the report. The verdict stays `unproven`, since one author wrote both code and tests."""
    change, before = outcome.changes[0], outcome.report
    text = change.new or ""
    written = sorted(compare(file.name, change.old or "", text).functions & {f.name for f in functions(text)})
    if not written:
        return {}
    name = next((name for name in written if name.rpartition(".")[2] in prompt), written[-1])
    session = engine.open(file, buffers={file: text}, flags=_flags() | {"max_rounds": 1})
    try:
        tested = await write_tests(session, Request("generate", name, prompt=prompt))
    except ModelError as error:
        return {"notes": [*before.notes, str(error)]}
    after = tested.report
    found = {"own_tests": tested.changes[0].new, "tests": after.tests.model_dump()} if tested.changes else {}
    said = "Only tests of its own ran it. They are in own_tests." if found else after.message
    return found | {
        "message": f"Not proven. {said}",
        "notes": [*before.notes, *after.notes],
        "model_calls": before.model_calls + after.model_calls,
        "tokens": before.tokens + after.tokens,
        "seconds": round(before.seconds + after.seconds, 3),
        "cost": None if before.cost is None or after.cost is None else before.cost + after.cost,
    }


def _has_only_imports(tree: ast.Module) -> bool:
    return all(
        isinstance(statement, ast.Import | ast.ImportFrom) for statement in body_without_docstring(tree)
    )


async def _work(engine: Engine, file: Path, prompt: str, code: str, tests: str) -> Outcome:
    """Generate if code is missing, fix if the checks or the prompt say that it is wrong, and otherwise refine."""
    session = engine.open(file, folder=file.parent, flags=_flags())
    tree = parse(code)
    empty = tree is not None and _has_only_imports(tree)
    if empty or any(map(is_stub, functions(code))):
        return await edit(
            session, Request("generate", _wanted_name(prompt, tests) if empty else None, prompt=prompt)
        )
    failing = tree is None or (await run_tests(session)).having("failed")
    faulty = [found for found in await typecheck(session) if not found.advisory]
    if (
        failing
        or (_REPORTS_A_FAULT.search(prompt) and not _ASKS_FOR_POLISH.match(prompt))
        or (faulty and not prompt)
    ):
        return await edit(session, Request("fix", prompt=prompt))
    return await edit(session, Request("refine", prompt=prompt))


async def solve(prompt: str, initial_code: str, tests: str | None = None) -> dict[str, Any]:
    prompt, code = _checked("prompt", prompt).strip(), _checked("initial_code", initial_code)
    tests = _checked("tests", "" if tests is None else tests)
    if not prompt and not code.strip():
        raise InputError("Both `prompt` and `initial_code` are empty. Give at least one.")
    try:
        parse_strictly(tests)
    except SyntaxError as error:
        raise InputError(f"`tests` has a syntax error on line {error.lineno}: {error.msg}.") from None
    tests = tests if tests.strip() else examples_in(prompt, code)
    with tempfile.TemporaryDirectory(prefix="assay-solve-") as name:
        file = Path(name).resolve() / "solution.py"
        file.write_bytes(encode(code, file.name))
        file.with_name("pyproject.toml").touch()
        if tests:
            file.with_name("test_solution.py").write_bytes(encode(as_test_module(tests), "tests"))
        engine = Engine()
        try:
            outcome = await _work(engine, file, prompt, code, tests)
            report = outcome.report.model_dump(mode="json")
            if not tests and outcome.report.proposer == "agent":
                report |= await _own_tests(engine, file, prompt, outcome)
        finally:
            await engine.aclose()
    final_code = next((change.new for change in outcome.changes if change.file == file), initial_code)
    return {**report, "final_code": final_code}


def solve_blocking(prompt: str, initial_code: str, tests: str | None) -> dict[str, Any]:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return asyncio.run(solve(prompt, initial_code, tests))
    # A notebook already runs a loop in this thread.
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, solve(prompt, initial_code, tests)).result()
