"""What a plain command does: run tests, check the source, or something that a verdict does not need."""

import re
from collections.abc import Sequence
from typing import Literal

from assay.workspace.steps.task import Command

Kind = Literal["runner", "tests", "checker", "linter", "hooks", "report", "chore", "unknown"]
"""A `runner` is pytest, unittest or Django's, and `tests` are run by another known tool. A `checker` is one whose
findings Assay reads, and a `linter` any other tool that is known to write nothing. A `report` is coverage.py's."""

CHECKERS = ("ruff", "black", "flake8", "pylint", "mypy", "dmypy", "pyright", "basedpyright", "ty", "pyrefly")
LINTERS = (
    *(
        "isort",
        "pycodestyle",
        "pydocstyle",
        "pyflakes",
        "bandit",
        "codespell",
        "typos",
        "vulture",
        "interrogate",
    ),
    *(
        "lint-imports",
        "deptry",
        "yamllint",
        "shellcheck",
        "doc8",
        "rstcheck",
        "slotscheck",
        "validate-pyproject",
    ),
    *("pydoclint", "darglint", "zizmor", "actionlint", "mypy.stubtest"),
)
"""Any other runs all the same, but the steps after it then run as written too."""
CLEANS, REWRITES = "cleans", "rewrites files"
_CHORES = {
    "installs": re.compile(
        r"(pip3?|pipx|uv pip|uv tool|uv python|poetry|pdm|pipenv|pixi|rye|flit|conda|mamba|micromamba"
        r"|npm|pnpm|yarn|brew|apt|apt-get|playwright|pre-commit|prek)"
        r" (un)?(install|install-hooks|sync|ci|add|update|lock|env|download)\b(?!.*--check)"
        r"|uv (sync|venv|lock|add|export)\b|(pip-compile|pip-sync|venv|virtualenv|ensurepip)\b"
        r"|setup.py (develop|install)"
    ),
    CLEANS: re.compile(r"(rm|rmdir|pyclean|coverage erase|git clean)\b|find .*(-delete|-exec rm)"),
    "builds or publishes": re.compile(
        r"(twine|build|check-manifest|check-wheel-contents|pyroma|towncrier|codecov|coveralls|mkdocs|sphinx-autobuild"
        r"|git push|pip wheel|(uv|poetry|pdm|hatch|flit) (build|publish)|setup.py (sdist|bdist\w*|upload))( |$)"
        r"|(sphinx-build|sphinx) (?!.*doctest)"
    ),
    "needs the network": re.compile(r"(pip-audit|safety)\b"),
    "only prints": re.compile(
        r"(echo|printf|true|:|open|xdg-open|which|pwd|pip (list|freeze|show)|uv pip (list|freeze)|coverage debug)( |$)"
        rf"|(python|pip3?|uv|poetry|pytest|coverage|{'|'.join((*CHECKERS, *LINTERS))}) (--version|-VV?)$"
    ),
}


def split_python(words: Sequence[str]) -> tuple[list[str], list[str]]:
    """The interpreter's own options, and the rest as if its module or script were a program."""
    if words[0] != "python":
        return [], list(words)
    flags, rest = list[str](), list(words[1:])
    while rest and rest[0].startswith("-") and rest[0][:2] not in ("-m", "-c"):
        flag = rest.pop(0)
        if joined := re.fullmatch(r"(-[bBdEiIOPqsSuv]+)m", flag):
            flag, rest = joined[1], ["-m", *rest]
        flags.append(flag + rest.pop(0) if flag in ("-W", "-X") and rest else flag)
    if rest and rest[0].startswith("-m"):
        rest = [*filter(None, [rest[0][2:]]), *rest[1:]]
    return (flags, rest) if rest else ([], list(words))


def split_coverage(words: Sequence[str]) -> tuple[list[str] | None, list[str]]:
    """The options of `coverage run`, if that is what the words are, and the command that it measures."""
    if list(words[:2]) != ["coverage", "run"]:
        return None, list(words)
    options, rest = list[str](), list(words[2:])
    while rest and rest[0].startswith("-"):
        option = rest.pop(0)
        takes_value = re.fullmatch(r"--(source|include|omit|rcfile|data-file|context|concurrency)", option)
        if option not in ("-m", "--module"):
            options.append(f"{option}={rest.pop(0)}" if takes_value and rest else option)
    return options, rest or list(words)


def tool_words(command: Command) -> list[str]:
    """The tool that does the work, and its arguments, without Python or coverage.py around it."""
    name, *arguments = split_coverage(split_python(command.words)[1])[1]
    return [{"py.test": "pytest", "pre_commit": "pre-commit"}.get(name, name), *arguments]


def is_django(words: Sequence[str]) -> bool:
    return words[0].rpartition("/")[2] in ("manage.py", "django", "django-admin")


def _only_rewrites(words: Sequence[str]) -> bool:
    is_formatter = words[0] in ("black", "isort") or list(words[:2]) == ["ruff", "format"]
    checks = any(re.fullmatch(r"--check(-only)?|-c|--exit-non-zero-on-format", word) for word in words)
    fails_on_a_difference = words[0] == "ruff" and "--diff" in words  # black and isort only print theirs.
    return is_formatter and not (checks or fails_on_a_difference)


def chore_of(command: Command) -> str:
    """What a command does, if it is something that is passed over."""
    if command.passed_over:
        return command.passed_over
    words = tool_words(command)
    if command.line is not None:
        # Only a shell can say what it runs, but it is a chore if all that it could run is.
        parts = re.split(r"[;\n]|&&|\|\|?", re.sub(r"\$\(find [^()]*\)|`find [^`]*`", "", command.line))
        inner = [chore_of(Command(tuple(part.split()))) for part in parts if part.strip()]
        plain = not re.search(r"`|\$\(|>(?!\s*(&\d|/dev/null))", " ".join(parts))
        return inner[0] if inner and plain and all(inner) else ""
    if _only_rewrites(words):
        return REWRITES
    return next((what for what, pattern in _CHORES.items() if pattern.match(" ".join(words))), "")


def kind_of(command: Command) -> Kind:
    if chore_of(command):
        return "chore"
    name, *arguments = words = tool_words(command)
    action = next((word for word in arguments if not word.startswith("-")), "")
    if name in ("pytest", "unittest") or (is_django(words) and action == "test"):
        return "runner"
    if name in ("doctest", "sphinx-build", "sphinx"):
        return "tests"
    if name in CHECKERS and "--verifytypes" not in arguments:
        return "checker"
    checks_django = is_django(words) and (action == "check" or "--check" in arguments)
    if name in LINTERS or name in CHECKERS or checks_django:
        return "linter"
    if name in ("pre-commit", "prek") and action in ("run", ""):
        return "hooks"
    return (
        "report"
        if name == "coverage" and action in ("combine", "report", "html", "xml", "json", "lcov")
        else "unknown"
    )
