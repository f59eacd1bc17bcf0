"""What every result rests on and no footprint shows: the Python, the platform, the packages and the command."""

import platform
import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace

from assay.core.snapshot import digest_of
from assay.core.wording import listed
from assay.execution.sandbox import Sandbox
from assay.execution.variables import is_read_unseen
from assay.workspace.packages import Packages
from assay.workspace.test_command import TestCommand

_FILES = "the files of the installed packages"
_DIGESTED = "#"
"""Starts a value that is a digest, since the real one may be private."""


def _digested(value: object) -> str:
    return _DIGESTED + digest_of(repr(value))[:8]


@dataclass(frozen=True)
class Setup:
    parts: Mapping[str, str]
    """Each by the name that a message gives it. No value is private, or depends on where the workspace lies."""
    versions: Mapping[str, str]
    """Of the packages. They only explain a difference in the installed files."""

    @property
    def digest(self) -> str:
        return digest_of(repr(sorted(self.parts.items())))

    def difference(self, there: "Setup") -> str:
        """How another setup differs from this one, in words. Empty if it does not."""
        if self.parts == there.parts:
            return ""
        ours, theirs = dict(self.parts), dict(there.parts)
        if ours.get(_FILES) != theirs.get(_FILES) and self.versions != there.versions:
            ours |= {_FILES: "", **self.versions}
            theirs |= {_FILES: "", **there.versions}
        found: list[str] = []
        for name in ours | theirs:
            here, other = ours.get(name, "absent"), theirs.get(name, "absent")
            if here == other:
                continue
            if here.startswith(_DIGESTED) or other.startswith(_DIGESTED):
                found.append(f"a difference in {name}")
            else:
                found.append(f"{name} is {other} there and {here} here")
        return listed(found, most=5)


def setup_of(
    sandbox: Sandbox,
    packages: Packages,
    command: TestCommand,
    variables: Mapping[str, str],
    *settings: object,
) -> Setup:
    """`variables` are those of the user's that the tests get."""
    parts = {
        "Python": ".".join(map(str, sandbox.interpreter.version)),
        "the platform": f"{sys.platform} {platform.machine()}",
        "the sandbox": sandbox.level,
        _FILES: _DIGESTED + packages.digest,
        "the test command": _digested(repr(replace(command, origin="")).replace(str(sandbox.root), "")),
        "the project's folder or exclude_tests": _digested(settings),
        "what `assay allow` allows": _digested(sorted(sandbox.allowed.needs)),
    }
    for name in sorted(filter(is_read_unseen, variables)):
        parts[f"the variable {name}"] = _digested(variables[name])
    return Setup(parts, packages.versions)
