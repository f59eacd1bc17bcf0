"""What `assay affected` reports. Fields may be added, but never removed."""

from pydantic import BaseModel


class AffectedTest(BaseModel):
    id: str
    reason: str


class AffectedTests(BaseModel):
    tests: list[AffectedTest] = []
    arguments: list[str] = []
    """The same tests, as the project's runner takes them."""
    reused: int = 0
    whole_suite: str = ""
    """Why every test must run, if so."""
    steps: list[str] = []
    """The project's test steps that run as written, and so always run whole."""

    def plus(self, other: "AffectedTests") -> "AffectedTests":
        return AffectedTests(
            tests=self.tests + other.tests,
            arguments=self.arguments + other.arguments,
            reused=self.reused + other.reused,
            whole_suite=self.whole_suite or other.whole_suite,
            steps=self.steps + other.steps,
        )
