"""What the name of a task says of its purpose."""

import re
from typing import Literal

Purpose = Literal["test", "lint", "check", "measure", "other"]
"""`check` may be either of the first two. `measure` takes long by design, and `other` builds, publishes or the like."""

_OTHER = re.compile(
    r"(un|re)?install|clean(up)?|erase|publish|release|upload|deploy|(test)?pypi|dist|[sb]dist|wheel|build|package"
    r"|packaging|docs?|html|serve|server|watch|open|shell|docker|setup|init|sync|lock|deps|requirements|v?env"
    r"|update|upgrade|autoupdate|bump|fix|autofix|bless|regen|regenerate|record|accept|debug|pdb|linkcheck"
    r"|changelog"
)
_MEASURE = re.compile(r"bench(marks?)?|perf|stress|profile|fuzz|mutation|mutmut|downstream")
_TEST = re.compile(r"(run|unit|doc|py)?tests?(cov)?|unit|integration|cov|cover|coverage|slow")
_LINT = re.compile(
    r"\w*lint(ers?|ing)?|(code)?style|types?|typing|typecheck|mypy|pyright|basedpyright|ty|pyrefly|flake8?|flakes|pep8"
    r"|ruff|black|isort|bandit|codespell|spell(ing|check)?|static|precommit|commit|prek"
)
_DOCTESTS = re.compile(r"docs?[-_:]?test|tests?[-_:]doc")
_CHECK = re.compile(r"checks?|ci|qa|verify|validate")
_USUAL = re.compile(
    r"(run[-_])?((unit[-_]?|py)?tests?|unit|checks?|lint|ci|verify)([-_](unit|py|python))?|type[-_]?check|typing"
)


def purpose_of(name: str) -> Purpose | None:
    """None if the name says nothing, as `py312` or `examples` does."""
    words = re.findall(r"[a-z][a-z0-9]*", name.lower().partition("(")[0])
    if _DOCTESTS.search(name.lower()):
        return "test"
    patterns: dict[Purpose, re.Pattern[str]] = {
        "measure": _MEASURE,
        "other": _OTHER,
        "test": _TEST,
        "lint": _LINT,
        "check": _CHECK,
    }
    for purpose, pattern in patterns.items():
        if any(map(pattern.fullmatch, words)):
            return purpose
    # `dev` starts a server or makes an environment, but in `test-dev` it only says where the tests run.
    return "other" if "dev" in words else None


def is_usual(name: str) -> bool:
    """Whether it is the name by which people run a project's tests or linters, and not a variant of those."""
    environment, _, script = name.lower().rpartition(":")  # As Hatch names them.
    usual = _USUAL.fullmatch(environment if script in ("run", "all", "default") else script)
    return bool(usual or _DOCTESTS.search(name.lower()))


def is_wanted(name: str, default: bool = False) -> bool:
    purpose = purpose_of(name)
    return purpose not in ("measure", "other") and (default or purpose is not None)
