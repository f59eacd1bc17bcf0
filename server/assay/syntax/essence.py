"""What is left of code without the parts that nobody wants a test for: logging, wording, hints and local names."""

import ast
import re
from typing import Any

from assay.syntax.mutation import called
from assay.syntax.symbols import FunctionNode, parse_strictly

_LOGGER = re.compile(r"(?i)(^|[._])log(ger|ging)?(\(.*\))?$")
_LEVELS = {"debug", "info", "warning", "warn", "error", "exception", "critical", "log", "isEnabledFor"}
_MESSAGE = re.compile(r"(?i)(^|_)(msg|message|help|hint)s?$")
_WORDED = {"warn", "print", "echo", "fail", "_", "gettext", "ngettext"}
_SENTENCE = re.compile(r"[^\W\d]\S* +\S*[^\W\d]|\w[:.!?] |^ \w{2,}|\w{2,} $")
_NEVER_RUN = re.compile(r"(typing\.|t\.)?TYPE_CHECKING|__name__ == '__main__'")


def _is_logging(node: ast.AST) -> bool:
    if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute)):
        return False
    return node.func.attr in _LEVELS and bool(_LOGGER.search(ast.unparse(node.func.value)))


def is_incidental(node: ast.AST) -> bool:
    """Whether a statement is one that no test should have to notice, with all that it holds."""
    match node:
        case ast.Expr(value):
            return isinstance(value, ast.Constant) or _is_logging(value)
        case ast.If(test, body, orelse):
            return bool(_NEVER_RUN.fullmatch(ast.unparse(test))) or all(map(is_incidental, (*body, *orelse)))
        case ast.Raise(ast.Name("NotImplementedError") | ast.Call(ast.Name("NotImplementedError"))):
            return True
        case ast.Assign([ast.Name(name)]):
            return name.startswith("__") and name != "__slots__"
        case _:
            bare = isinstance(node, ast.AnnAssign) and not node.value
            return bare or isinstance(node, ast.Pass | ast.Assert | ast.Import | ast.ImportFrom)


def is_sentence(node: ast.AST) -> bool:
    texts = (part.value for part in ast.walk(node) if isinstance(part, ast.Constant))
    return any(isinstance(text, str) and _SENTENCE.search(text) for text in texts)


def _has_text(node: ast.AST) -> bool:
    return any(isinstance(part, ast.Constant) and isinstance(part.value, str) for part in ast.walk(node))


class _Reducer(ast.NodeTransformer):
    def __init__(self, local: set[str], worded: bool) -> None:
        self._local, self._worded, self._numbers = local, worded, dict[str, int]()

    def visit(self, node: ast.AST) -> Any:
        if is_incidental(node):
            return None
        match node:
            case ast.Name(name) if name in self._local:
                node.id = str(self._numbers.setdefault(name, len(self._numbers)))
            case ast.arg():
                node.annotation = None
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                node.returns = None
            case ast.AnnAssign(target, _, ast.expr() as value):
                return self.visit(ast.Assign([target], value))
            case _ if self._worded:
                pass
            case ast.Raise(ast.Call() as call):
                call.args, node.cause = [part for part in call.args if not _has_text(part)], None
            case ast.Call() if called(node) in _WORDED:
                node.args = [part for part in node.args if not is_sentence(part)]
                node.keywords = [given for given in node.keywords if given.arg != "stacklevel"]
            case ast.Assign([target], value) if _MESSAGE.search(ast.unparse(target)) and is_sentence(value):
                node.value = ast.Constant("")
            case ast.keyword(str() as name, value) if _MESSAGE.search(name) and is_sentence(value):
                node.value = ast.Constant("")
            case _:
                pass
        return self.generic_visit(node)


def essence(source: str, worded: bool = False) -> str | None:
    """Equal for two versions of a statement, or a module, that no test should tell apart. None if it does not parse.

    With `worded`, what it says to its users is kept.
    """
    try:
        tree = parse_strictly(f"if 1:\n{source}" if source[:1] in (" ", "\t") else source)
    except SyntaxError:
        return None
    inner = [part for node in ast.walk(tree) if isinstance(node, FunctionNode) for part in ast.walk(node)]
    local = {node.id for node in inner if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    local -= {node.arg for node in inner if isinstance(node, ast.arg)}
    local -= {name for node in inner if isinstance(node, ast.Global) for name in node.names}
    return ast.dump(_Reducer(local, worded).generic_visit(tree))
