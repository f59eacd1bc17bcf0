"""What the name of a task says of its purpose."""

import re
from typing import Literal

Naming = Literal["clear", "mixed", "silent", "other", "endless"]
"""A `clear` name, such as `unit-tests`, says that the task tests or lints. A `mixed` one also has a word for other
work: `test-server` may test a server, or start one. A `silent` one, such as `py312`, says nothing. `other` builds,
publishes or the like, and `endless` takes long by design, as a benchmark or a watcher does."""

_OTHER = re.compile(
    r"(un|re)?install|clean(up)?|erase|publish|release|upload|deploy|(test)?pypi|dist|[sb]dist|wheel|build|package"
    r"|packaging|docs?|html|serve|server|open|shell|docker|setup|init|sync|lock|deps|requirements|v?env"
    r"|update|upgrade|autoupdate|bump|fix|autofix|bless|regen|regenerate|record|accept|debug|pdb|linkcheck"
    r"|changelog|dev"
)
_ENDLESS = re.compile(r"bench(marks?)?|perf|stress|profile|fuzz|mutation|mutmut|downstream|watch")
_TEST = re.compile(r"(run|unit|doc|py)?tests?(cov)?|unit|integration|cov|cover|coverage|slow")
_LINT = re.compile(
    r"\w*lint(ers?|ing)?|(code)?style|types?|typing|typecheck|mypy|pyright|basedpyright|ty|pyrefly|flake8?|flakes|pep8"
    r"|ruff|black|isort|bandit|codespell|spell(ing|check)?|static|precommit|commit|prek"
)
_DOCTESTS = re.compile(r"docs?[-_:]?test|tests?[-_:]doc")
_CHECK = re.compile(r"checks?|ci|qa|verify|validate")
_USUAL = re.compile(
    r"(run[-_]?)?((unit[-_]?|py)?tests?|unit|checks?|lint|ci|verify)([-_](unit|py|python))?|type[-_]?check|typing"
)


def _has(name: str, pattern: re.Pattern[str]) -> bool:
    return any(map(pattern.fullmatch, re.findall(r"[a-z][a-z0-9]*", name.lower().partition("(")[0])))


def purpose_of(name: str) -> Literal["test", "lint", "check"] | None:
    """What one of its words stands for, whatever the others say. A `check` may be either of the first two."""
    if _DOCTESTS.search(name.lower()) or _has(name, _TEST):
        return "test"
    if _has(name, _LINT):
        return "lint"
    return "check" if _has(name, _CHECK) else None


def naming_of(name: str) -> Naming:
    if _DOCTESTS.search(name.lower()):
        return "clear"
    if _has(name, _ENDLESS):
        return "endless"
    if _has(name, _OTHER):
        return "mixed" if purpose_of(name) else "other"
    return "clear" if purpose_of(name) else "silent"


def is_usual(name: str) -> bool:
    """Whether it is the name by which people run a project's tests or linters, and not a variant of those."""
    environment, _, script = name.lower().rpartition(":")  # As Hatch names them.
    usual = _USUAL.fullmatch(environment if script in ("run", "all", "default") else script)
    return bool(usual or _DOCTESTS.search(name.lower()))


def is_wanted(name: str, default: bool = False) -> bool:
    """Whether it counts whatever it runs. `default`: its runner runs it when given no name."""
    naming = naming_of(name)
    return naming == "clear" or (default and naming == "silent")
