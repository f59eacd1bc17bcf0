"""What part a file plays in a project. This is the one answer to "is this a test?"."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Literal

Role = Literal["code", "test", "config", "data", "doc"]

_TEST_NAME = re.compile(r"test_.*\.py|.*_tests?\.py|tests?\.py|conftest\.py")
_CONFIG = re.compile(
    r"pyproject\.toml|setup\.(cfg|py)|tox\.(ini|toml)|noxfile\.py|\.?(pytest|mypy|ruff|ty|pyrefly)\.(ini|toml)"
    r"|pyrightconfig\.json|\.flake8|\.?pylintrc|\.coveragerc|sitecustomize\.py|.*\.pth|.*\.lock|Pipfile|MANIFEST\.in"
    r"|(.*[-_])?(requirements|constraints).*\.(txt|in)|environment\.ya?ml|\.python-version|Makefile"
    r"|\.(pre-commit-[\w-]+|readthedocs|codecov)\.ya?ml|\.git(ignore|attributes)|\.editorconfig"
)
_DOC = re.compile(
    r"(?i).*\.(md|rst|adoc|ipynb|log)"
    r"|(readme|licen[cs]e|copying|notice|authors|contribut\w+|change(s|log)|history|news|todo)([-_.]\w+)?(\.txt)?"
)


def is_test_file(path: str, patterns: Sequence[str] = ()) -> bool:
    """Tests, their support code and their data. `patterns` are those that the project's runner adds."""
    *folders, name = path.split("/")
    # Inside a package, `testing` is usually part of the product, as in numpy.testing.
    in_folder = not {"test", "tests"}.isdisjoint(folders) or folders[:1] == ["testing"]
    return in_folder or bool(_TEST_NAME.fullmatch(name)) or any(fnmatchcase(f"/{path}", p) for p in patterns)


def role_of(path: str, test_patterns: Sequence[str] = ()) -> Role:
    *folders, name = path.split("/")
    if _CONFIG.fullmatch(name) or folders[:1] in ([".github"], ["requirements"]):
        return "config"
    if is_test_file(path, test_patterns):
        return "test"
    if folders[:1] in (["doc"], ["docs"]) and (name == "conf.py" or not name.endswith(".py")):
        return "doc"
    if name.endswith((".py", ".pyi")):
        return "code"
    return "doc" if _DOC.fullmatch(name) and "templates" not in folders else "data"
