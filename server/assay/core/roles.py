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
_ABOUT_THE_PROJECT = re.compile(
    r"(?i)(readme|copying|notice|authors|contribut\w+|change(s|log)|history|news|todo)([-_]\w+)?(\.(txt|md|rst))?"
    r"|licen[cs]e.*|citation\.cff|codeowners|\.mailmap"
)
_DOC_FOLDER = re.compile(r"(?i)docs?|(changes|changelogs?|news|release[-_]?notes)(\.d|[-_]?fragments)?")
_DOC_SUFFIXES = (".md", ".rst", ".adoc", ".ipynb", ".log")


def is_test_file(path: str, patterns: Sequence[str] = ()) -> bool:
    """Tests, their support code and their data. `patterns` are those that the project's runner adds."""
    *folders, name = path.split("/")
    # Inside a package, `testing` is usually part of the product, as in numpy.testing.
    in_folder = not {"test", "tests"}.isdisjoint(folders) or folders[:1] == ["testing"]
    return in_folder or bool(_TEST_NAME.fullmatch(name)) or any(fnmatchcase(f"/{path}", p) for p in patterns)


def role_of(path: str, test_patterns: Sequence[str] = (), in_package: bool = False) -> Role:
    """`in_package`: it lies in a Python package, where even Markdown is there to be read by code."""
    *folders, name = path.split("/")
    top, is_python = "".join(folders[:1]), name.endswith((".py", ".pyi"))
    if _CONFIG.fullmatch(name) or (top in (".github", "requirements") and not is_python):
        return "config"
    if is_test_file(path, test_patterns):
        return "test"
    if is_python:
        return "doc" if name == "conf.py" and top in ("doc", "docs") else "code"
    is_prose = _DOC_FOLDER.fullmatch(top) or (name.endswith(_DOC_SUFFIXES) and "templates" not in folders)
    return "doc" if _ABOUT_THE_PROJECT.fullmatch(name) or (is_prose and not in_package) else "data"
