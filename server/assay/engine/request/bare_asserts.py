"""Making a pytest module out of bare asserts, and bare asserts out of examples in prose."""

import ast
import re
import textwrap
from collections.abc import Collection, Iterator, Sequence

from assay.syntax.prose_examples import claims
from assay.syntax.symbols import FunctionNode, functions, parse, parse_strictly

_PRELUDE = """\
import solution

globals().update({name: value for name, value in vars(solution).items() if not name.startswith("__")})
"""


def _is_check(node: ast.stmt, helpers: Collection[str]) -> bool:
    """Whether a script's statement checks something: by an assert, a `with` or `try`, or a call of its own helper."""
    if isinstance(node, FunctionNode | ast.ClassDef):
        return False
    if isinstance(node, ast.If) and "__name__" in ast.unparse(node.test):
        return False
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
        return ast.unparse(node.value.func) in helpers
    inside = list(ast.walk(node))
    imports = any(isinstance(inner, ast.Import | ast.ImportFrom) for inner in inside)
    asserts = any(isinstance(inner, ast.Assert) for inner in inside)
    return asserts or (isinstance(node, ast.With | ast.Try) and not imports)


def _as_test(name: str, statements: Sequence[ast.stmt], variables: list[str]) -> ast.FunctionDef:
    """The script's `variables` stay global, since its helpers may read them. A global cannot be annotated here."""
    test = ast.parse(f"def {name}(): pass").body[0]
    assert isinstance(test, ast.FunctionDef)
    plain = [
        ast.Assign([s.target], s.value, lineno=0) if isinstance(s, ast.AnnAssign) and s.value else s
        for s in statements
    ]
    test.body = [ast.Global(variables), *plain] if variables else [*plain]
    return test


def as_test_module(tests: str) -> str:
    """A pytest module stays as it is. In a script, each check becomes a test, with the set-up before it."""
    tree = parse_strictly(tests)
    future = [s for s in tree.body if isinstance(s, ast.ImportFrom) and s.module == "__future__"]
    body = [statement for statement in tree.body if statement not in future]
    head = "".join(f"{ast.unparse(statement)}\n" for statement in future) + _PRELUDE
    helpers = {function.name for function in functions(tests)}
    checks = [statement for statement in body if _is_check(statement, helpers)]
    if not checks:
        return head + "\n".join(map(ast.unparse, body)) + "\n"
    definitions: list[ast.stmt] = [
        s for s in body if isinstance(s, FunctionNode | ast.ClassDef | ast.Import | ast.ImportFrom)
    ]
    steps = [statement for statement in body if statement not in definitions]
    # Checks that share state must run in order, as one test.
    groups = [[check] for check in checks] if steps == checks else [steps]
    shared = sorted(
        {n.id for s in steps for n in ast.walk(s) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    )
    definitions += [_as_test(f"test_{number}", group, shared) for number, group in enumerate(groups, 1)]
    return head + "\n\n" + "\n\n\n".join(map(ast.unparse, definitions)) + "\n"


def _claims(prose: str, names: set[str]) -> Iterator[str]:
    for call, value in claims(prose, names):
        is_float = re.fullmatch(r"-?\d+\.\d+", value)
        yield f"assert {call} == {f'pytest.approx({value})' if is_float else value}"


def examples_in(prompt: str, code: str) -> str:
    """Asserts for the examples in a prompt and in docstrings, such as `add(1, 2) -> 3`."""
    found = functions(code)
    docstrings = (
        [ast.get_docstring(function.node) or "" for function in found if function.node] if parse(code) else []
    )
    names = {function.name for function in found} or set(re.findall(r"(?:`|def |function )(\w+)", prompt))
    asserts = dict.fromkeys(
        claim for prose in (prompt, *docstrings) for claim in _claims(textwrap.dedent(prose), names)
    )
    return "import pytest\n" + "\n".join(asserts) + "\n" if asserts else ""
