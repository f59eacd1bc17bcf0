"""One run of a test runner, in the form in which a warm worker can reproduce it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

ROOT, TEMPORARY = "/@root@", "/@tmp@"
"""They stand for the project's folder and a temporary one, whose real paths differ from sandbox to sandbox."""


@dataclass(frozen=True)
class TestCommand:
    __test__ = False

    runner: Literal["pytest", "unittest"] = "pytest"
    options: tuple[str, ...] = ()
    paths: tuple[str, ...] = ()
    """They follow the options on the command line. For unittest, they are the files and folders to load."""
    variables: Mapping[str, str] = field(default_factory=dict[str, str])
    folder: str = ""
    """Where it runs, from the project's folder."""
    coverage: Mapping[str, str] | None = None
    """The options of `coverage run` and `coverage report`, if the tests run between them."""
    django: tuple[str, ...] = ()
    """If Django's runner is used: `django` or the path of manage.py, then any --settings option."""
    parallel: bool = field(default=False, repr=False)
    """It spreads the tests over several processes. That changes no result, so it is no part of a map's setup."""
    origin: str = ""
    """The file that it was read from."""
    exact: bool = False
    """The user gave it, so nothing is added to it or dropped."""
    stands_in: bool = False
    """The project's tests run only as written. This is the nearest to that, for work that gives no verdict."""

    def __str__(self) -> str:
        runner = [self.django[0], "test", *self.django[1:]] if self.django else [self.runner]
        words = [*(f"{name}=..." for name in self.variables), *runner, *self.options, *self.paths]
        return " ".join(words) + (f" (from {self.origin})" if self.origin else "")

    @property
    def pattern(self) -> str:
        """The files that unittest discovers."""
        given = (re.fullmatch(r"--pattern=(.+)", option) for option in self.options)
        return next((found[1] for found in given if found and self.runner == "unittest"), "test*.py")

    def placed(self, root: str, temporary: str) -> "TestCommand":
        def place(text: str) -> str:
            return text.replace(ROOT, root).replace(TEMPORARY, temporary)

        return replace(
            self,
            options=tuple(map(place, self.options)),
            paths=tuple(map(place, self.paths)),
            variables={name: place(value) for name, value in self.variables.items()},
            coverage=self.coverage and {name: place(value) for name, value in self.coverage.items()},
        )
