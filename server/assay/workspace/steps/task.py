"""Tasks and their commands, as a task runner would start them."""

import posixpath
import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from assay.workspace.test_command import ROOT, TEMPORARY

SHELLS = ("sh", "bash", "dash", "zsh", "ksh")


@dataclass(frozen=True)
class Command:
    words: tuple[str, ...]
    variables: Mapping[str, str] = field(default_factory=dict[str, str], hash=False)
    folder: str = ROOT
    advisory: bool = False
    """Its task goes on, and passes, if it fails."""
    passed_over: str = ""
    """For the call of a task that is left out whole: what that task does."""

    @classmethod
    def of_line(cls, line: str, variables: Mapping[str, str] | None = None, folder: str = ROOT) -> "Command":
        return cls(("sh", "-c", line), variables or {}, folder)

    @property
    def program(self) -> str:
        return posixpath.basename(self.words[0])

    @property
    def line(self) -> str | None:
        """The text that it hands to a shell, if that is all that it does."""
        match self.words:
            case [_, *_, flag, text] if self.program in SHELLS and re.fullmatch(r"-[a-z]*c[a-z]*", flag):
                return text
            case _:
                return None

    @property
    def starts(self) -> list[str]:
        """The words that may name a script: the program, and what an interpreter is given after its options."""
        return [word for word in self.words if not word.startswith("-")][:2]

    def locate(self, word: str) -> str:
        """The path that one of its words names, from the project's folder."""
        return posixpath.relpath(posixpath.join(self.folder, word.partition("::")[0]), ROOT)

    def within(self, outer: "Command") -> "Command":
        """As it runs when `outer` starts it."""
        variables = {**outer.variables, **self.variables}
        return replace(self, variables=variables, advisory=self.advisory or outer.advisory)

    def rewritten(self, rewrite: Callable[[str], str]) -> "Command":
        variables = {name: rewrite(value) for name, value in self.variables.items()}
        return replace(
            self, words=tuple(map(rewrite, self.words)), variables=variables, folder=rewrite(self.folder)
        )

    def placed(self, root: str, temporary: str) -> "Command":
        return self.rewritten(lambda text: text.replace(ROOT, root).replace(TEMPORARY, temporary))

    def __str__(self) -> str:
        shown = self.placed(".", "TMP")
        text = " ".join((shown.line or shlex.join(shown.words)).replace("\\\n", " ").split())
        return text if len(text) <= 100 else f"{text[:97]}..."


@dataclass(frozen=True)
class ProjectTask:
    name: str
    commands: tuple[Command, ...] = ()
    default: bool = False
    """Its runner runs it when given no name, as tox does with those of its `env_list`."""
    python: str = ""
    """The part of its name that asks for a Python version, if the task exists for several."""
    problem: str = ""
    """Why its commands are not known. `commands` then starts the runner itself."""
    needs: str = ""
    """What it cannot be run without, such as an argument."""


class UnreadableError(Exception):
    """A task runner's file does not say what it would run. The text is the reason, with a line if there is one."""


Ask = Callable[[Command, bool], Sequence[ProjectTask]]
"""What tox, nox, make or just would run for this command. With True, also its other tasks."""
