"""The present value of whatever a test can use: the index of each source file, and a digest of every other input."""

import hashlib
import os
import re
import tomllib
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

from assay.core.snapshot import Snapshot, digest_of
from assay.syntax.definitions import Index, index_of
from assay.testing.map.store import Store
from assay.workspace.import_index import module_name, source_of
from assay.workspace.packages import Packages
from assay.workspace.pytest_config import pytest_options
from assay.workspace.secrets import is_private

_VALUED = frozenset(
    {
        "read",
        "loaded",
        "configured",
        "examples",
        "sought",
        "measured",
        "listed",
        "scanned",
        "missing",
        "outside",
        "variable",
    }
    | {"variables", "learnt", "program", "unnamed", "anything"}
)
"""The kinds of entry whose input has a digest. The others are about code, which `impact` follows by names."""

_OF_THE_SHELL = re.compile(
    r"_|SHLVL|(OLD)?PWD|WINDOWID|TMUX|STY"
    r"|(SSH|GPG|DBUS|XDG_SESSION|TERM|TMUX|VSCODE|ELECTRON|ITERM|KITTY|WEZTERM|ALACRITTY|WT|GNOME|KONSOLE)_.*"
    r"|(GITHUB|RUNNER|ACTIONS|GITLAB|CI)_.*|HOSTNAME|INVOCATION_ID|JOURNAL_STREAM|SYSTEMD_EXEC_PID|ImageVersion"
)
"""These only tell one terminal or CI job from another. They are an input only of code that asks for them by name."""
_LARGEST_OUTSIDE = 1_000_000


def has_value(entry: str) -> bool:
    return entry.partition(" ")[0] in _VALUED


@lru_cache(maxsize=10_000)
def _content(file: str, _size: int, _modified: int, _changed: int) -> str:
    return digest_of(Path(file).read_bytes())[:12]


def on_disk(file: Path | str) -> str:
    """The digest of a file or a folder that no snapshot holds. A large file goes by its size and time."""
    with suppress(OSError, ValueError):
        if os.path.isdir(file):
            return digest_of("\0".join(sorted(set(os.listdir(file)) - {"__pycache__"})))[:12]
        status = os.stat(file)
        if status.st_size > _LARGEST_OUTSIDE or not os.path.isfile(file):
            return f"{status.st_size} {status.st_mtime_ns}"
        return _content(str(file), status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return ""


def digest_of_variable(value: str | None) -> str:
    """It is short, so that even a weak secret cannot be told from the many other values that share it."""
    return "" if value is None else hashlib.sha256(os.fsencode(value)).hexdigest()[:6]


@dataclass(frozen=True)
class Inputs:
    snapshot: Snapshot
    root: Path
    setup: str
    variables: Mapping[str, str]
    packages: Packages
    store: Store

    def indexes(self, paths: Iterable[str]) -> dict[str, Index]:
        """Files that are not there, or do not parse, are left out."""
        digests = {path: self.snapshot.digests[path] for path in paths if path in self.snapshot.digests}
        known = self.store.indexes(digests.values())
        for path, digest in digests.items():
            if digest not in known and (index := index_of(source_of(self.snapshot, path))):
                known[digest] = index
                if self._is_as_listed(path):
                    self.store.keep_index(digest, index, is_private(self.snapshot.disk, path))
        return {path: known[digest] for path, digest in digests.items() if digest in known}

    def _is_as_listed(self, path: str) -> bool:
        """The file may have been saved again since the snapshot was taken."""
        with suppress(OSError):
            status = (self.root / path).stat()
            if self.snapshot.disk.stamps().get(path) == (
                status.st_size,
                status.st_mtime_ns,
                status.st_ctime_ns,
            ):
                return True
        return path in self.snapshot.edits

    @cached_property
    def _folders(self) -> Mapping[str, set[str]]:
        """The names in each folder. The root is "."."""
        found: defaultdict[str, set[str]] = defaultdict(set)
        for path in self.snapshot.digests:
            while path != ".":
                folder, _, name = path.rpartition("/")
                path = folder or "."
                if name in found[path]:
                    break
                found[path].add(name)
        return dict(found)

    @cached_property
    def modules(self) -> frozenset[str]:
        """Every name under which something of the workspace could be imported."""
        files = [path for path in self.snapshot.digests if path.endswith(".py")]
        return frozenset(
            {*map(module_name, files), *(part for path in files for part in path.split("/")[:-1])}
        )

    @cached_property
    def _of_variables(self) -> str:
        return repr(sorted(item for item in self.variables.items() if not _OF_THE_SHELL.fullmatch(item[0])))

    def _is_held(self, path: str) -> bool:
        """Whether the snapshot speaks for a path. It does not for what lies in a bulky ignored folder."""
        edits = self.snapshot.edits
        return (
            path in self.snapshot.digests
            or path in self._folders
            or any(edited == path or edited.startswith(f"{path}/") for edited in edits)
        )

    def _file(self, path: str) -> str:
        return self.snapshot.digests.get(path, "")[:12] if self._is_held(path) else on_disk(self.root / path)

    def _settings_in(self, path: str) -> str:
        """Of a file that many tools share, only the part for the test runner and its plugins."""
        name, text = path.rpartition("/")[2], source_of(self.snapshot, path)
        if name == "pyproject.toml":
            with suppress(ValueError):
                tools = tomllib.loads(text).get("tool", {})
                return digest_of(repr({key: tools[key] for key in tools if self.packages.is_for_tests(key)}))[
                    :12
                ]
        if name in ("tox.ini", "setup.cfg") and "coverage:" not in text:
            return digest_of(repr(pytest_options(name, text)))[:12]
        return self._file(path)

    def _folder(self, path: str, with_contents: bool) -> str:
        if not self._is_held(path):
            return on_disk(self.root / path)
        names, prefix = sorted(self._folders.get(path, ())), "" if path == "." else f"{path}/"
        contents = [self.snapshot.digests.get(prefix + name, "") for name in names] if with_contents else []
        return digest_of("\0".join([*names, *contents]))[:12]

    def value(self, entry: str) -> str:
        kind, _, name = entry.partition(" ")
        match kind:
            case "read" | "measured" | "loaded" | "examples" | "learnt":
                return self._file(name)
            case "configured":
                return self._settings_in(name)
            case "sought":
                return "there" if name in self._folders or self._file(name) else ""
            case "listed" | "scanned":
                return self._folder(name, with_contents=kind == "scanned")
            case "missing":
                return "there" if name in self.modules else ""
            case "outside":
                return on_disk(name)
            case "variable":
                return digest_of_variable(self.variables.get(name))
            case "variables" if name:
                with_prefix = sorted(item for item in self.variables.items() if item[0].startswith(name))
                return digest_of_variable(repr(with_prefix))
            case "variables":
                return digest_of(self._of_variables)[:12]
            case "unnamed":  # It may be any file that is not there.
                return digest_of("\0".join(sorted(self.snapshot.digests)))[:12]
            case "program":  # Another program may look for any data file, and read any variable.
                data = (path for path in self.snapshot.digests if not path.endswith(".py"))
                found = sorted(path for path in data if self.snapshot.role(path) != "doc")
                return digest_of("\0".join([*found, self._of_variables]))[:12]
            case _:
                return digest_of(self.snapshot.digest + self._of_variables)[:12]
