"""The private text of a workspace and its environment, and the files that are kept from a model."""

import mmap
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from itertools import chain
from pathlib import Path

from assay.core.private_text import PrivateText, Span, is_ordinary, reduce_to_words
from assay.core.secrets import Redactor, is_dotenv, secret_values
from assay.core.snapshot import Disk, Stamp
from assay.workspace.files import CACHES, Files, Listing, is_environment, stamp
from assay.workspace.variables import private_variables

_ASSIGNMENT = re.compile(
    r"""(?m)(?:^|[{,])[ \t]*(?:export\s+)?["']?([\w.-]+)["']?(?:[ \t]*:[\w\[\]|. ]+(?==[ \t]*["']))?[ \t]*[=:][ \t]*"""
    r"""(?:"([^"\n]*)"|'([^'\n]*)'|(\S+))"""
)
_VERSION_CONTROL = re.compile(r"(?i)(^|/)\.(git|hg|svn|jj)(/|$)")
_BUILT = re.compile(r"(^|/)_?version\.py$|\.(so|pyd|dylib)$|\.(egg|dist)-info/")
_WORDY = re.compile(r"(^|/)(_?build|dist|site|htmlcov|\.idea)/|\.(log|html|js|css|map|c|lock|svg|md|rst)$")
"""They repeat the words of code, test runs and prompts, so they count only once a test has opened them."""
_NAME = re.compile(r"[A-Za-z][\w./-]*")
_SETTINGS = (".py", ".json", ".toml", ".ini", ".cfg", ".conf", ".yaml", ".yml")
_LARGEST = 100_000
"""Bytes. A larger file is not indexed, but searched for the words of each failure."""
_INDEXED = 400_000
"""Bytes of files that no test was seen to open, the likeliest first."""
_PUBLIC = 8_000_000
_MOST_NEEDLES = 40

_opened: defaultdict[Path, set[str]] = defaultdict(set)
"""The private files that each workspace's tests have opened. It outlives a request, as cached results do."""


def is_private(disk: Disk, path: str) -> bool:
    return is_dotenv(path) or bool(_VERSION_CONTROL.search(path)) or disk.is_ignored(path)


def is_built(path: str) -> bool:
    """Git ignores such a file, but it holds nothing private and imports need it."""
    return bool(_BUILT.search(path))


class PublicFiles(Files):
    """Without the private ones, but for environments and what a build makes, which imports need."""

    @cached_property
    def listing(self) -> Listing:
        whole = Files(self.project)

        def is_kept(path: str) -> bool:
            return is_built(path) or not is_private(whole, path)

        listing, root = whole.listing, self.project.root
        bulky = (path for path in listing.bulky if is_kept(path) and path not in listing.mostly_ignored)
        return Listing(
            {path: when for path, when in listing.files.items() if is_kept(path)},
            listing.folders,
            {path: target for path, target in listing.links.items() if is_kept(path)},
            {*bulky, *(path for path in listing.bulky if is_environment(root / path))},
        )


def _text_of(file: Path, binary: bool = False) -> str:
    try:
        return _decoded(file.read_bytes(), binary)
    except OSError:
        return ""


def _decoded(data: bytes, binary: bool = False) -> str:
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        return data.decode("utf-16", errors="replace")
    if b"\0" in data:
        return re.sub(r"[\0-\x1f\ufffd]+", "\n", data.decode(errors="replace")) if binary else ""
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        return data.decode("latin-1")


def _credentials(path: str, text: str) -> list[str]:
    found = _ASSIGNMENT.findall(text) if path.endswith(_SETTINGS) or is_dotenv(path) else []
    # In Python, what is not quoted is code.
    variables = {
        name: double or single or ("" if path.endswith(".py") else bare)
        for name, double, single, bare in found
    }
    # Whatever its name, a value in .env that is more than a plain word was put there to stay out of the code.
    unusual = [value for value in variables.values() if not value.isalpha()] if is_dotenv(path) else []
    return [*secret_values(variables), *unusual]


@lru_cache(maxsize=8)
def _index(
    root: Path,
    sources: frozenset[tuple[str, Stamp, bool]],
    dotenvs: frozenset[str],
    variables: frozenset[str],
) -> tuple[PrivateText, list[str]]:
    """Also gives the credentials in the files. `dotenvs` are texts that are not on the disk."""
    texts = [(path, _text_of(root / path, binary=opened)) for path, _, opened in sources]
    texts += [(".env", text) for text in dotenvs]
    lines = (f"VALUE={line}" for value in variables for line in value.splitlines())
    credentials = [value for path, text in texts for value in _credentials(path, text)]
    return PrivateText([*(text for _, text in texts), *lines]), credentials


@lru_cache(maxsize=20_000)
def _public_words(file: Path, _when: Stamp) -> str:
    return reduce_to_words(_text_of(file))


def _surroundings(file: Path, needles: Iterable[str]) -> Iterator[str]:
    with (
        suppress(OSError, ValueError),
        file.open("rb") as stream,
        mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data,
    ):
        for needle in needles:
            if (at := data.find(needle.encode())) >= 0:
                yield data[max(at - 200, 0) : at + 2000].decode(errors="replace")


class _Origins:
    """Nothing is read until it is first asked."""

    def __init__(self, files: Files, shown: str) -> None:
        self._files, self._root, self._shown = files, files.project.root, shown
        self._variables = private_variables()
        self._considered: set[str] = set()
        self._dotenvs: set[str] = set()
        self._known: dict[tuple[str, bool], list[Span]] = {}
        self._public: dict[str, bool] = {}

    def note_opened(self, paths: Iterable[str]) -> None:
        for path in set(paths) - self._considered:
            self._considered.add(path)
            if path not in _opened[self._root] and not _BUILT.search(path) and self._is_private(path):
                _opened[self._root].add(path)
                self._forget()

    def note_dotenv(self, data: bytes) -> None:
        self._dotenvs.add(_decoded(data))
        self._forget()

    def _forget(self) -> None:
        self._known.clear()
        for name in ("_stamps", "_index"):
            vars(self).pop(name, None)

    def _is_private(self, path: str) -> bool:
        folders = path.split("/")[:-1]
        if not CACHES.isdisjoint(folders) or (
            folders[-1:] in (["bin"], ["Scripts"]) and is_environment(self._root.joinpath(*folders[:-1]))
        ):
            return False  # A tool's cache, or an installed program, repeats the words of every failure.
        real = Path(os.path.realpath(self._root / path))
        if real.is_relative_to(self._root):
            names = {path, real.relative_to(self._root).as_posix()}
            return any(is_private(self._files, name) and not _VERSION_CONTROL.search(name) for name in names)
        return True  # A link leads out of the workspace, to a file that no repository publishes.

    @cached_property
    def _stamps(self) -> dict[str, Stamp]:
        """The private files, those that must be indexed first."""
        listing, opened, found = self._files.listing, _opened[self._root], dict[str, Stamp]()
        dotenvs = (file.name for file in self._root.glob(".env*"))  # A lone file's listing leaves them out.
        for path in {*listing.files, *listing.links, *dotenvs, *opened}:
            unused = _WORDY.search(path) or _BUILT.search(path)
            if path in opened or (is_private(self._files, path) and (is_dotenv(path) or not unused)):
                with suppress(OSError):
                    if (self._root / path).is_file():
                        found[path] = stamp((self._root / path).stat())
        order = sorted(found, key=lambda path: (not is_dotenv(path), path not in opened, found[path], path))
        return {path: found[path] for path in order}

    @cached_property
    def _index(self) -> tuple[PrivateText, list[str], list[str]]:
        """The text, the credentials, and the opened files that are too large for the index."""
        sources, large, left = set[tuple[str, Stamp, bool]](), list[str](), _INDEXED
        for path, when in self._stamps.items():
            opened = path in _opened[self._root]
            if when[0] <= min(left, _LARGEST) or (is_dotenv(path) and when[0] <= _PUBLIC):
                sources.add((path, when, opened))
                left = max(left - when[0], 0)
            elif opened:
                large.append(path)
        variables = frozenset(self._variables.values())
        text, in_files = _index(self._root, frozenset(sources), frozenset(self._dotenvs), variables)
        # One that only repeats the name of the project or of a module would blank out every path.
        credentials = [
            value
            for value in (*secret_values(self._variables), *in_files)
            if not (_NAME.fullmatch(value) and f" {reduce_to_words(value)} " in f" {self._names} ")
        ]
        return text, credentials, large

    def credentials(self) -> list[str]:
        return self._index[1]

    @cached_property
    def _public_files(self) -> list[tuple[Path, Stamp]]:
        """The user's target counts, even if git ignores it: they chose to show it."""
        stamps, kept, left = self._files.stamps(), list[tuple[Path, Stamp]](), _PUBLIC
        for path in sorted(stamps, key=lambda path: (path != self._shown, path[-3:] != ".py", stamps[path])):
            if stamps[path][0] <= left and (path == self._shown or not is_private(self._files, path)):
                kept.append((self._root / path, stamps[path]))
                left -= stamps[path][0]
        return kept

    @cached_property
    def _names(self) -> str:
        return reduce_to_words(" ".join([str(self._root), str(Path.home()), *self._files.stamps()]))

    def _is_public(self, words: str) -> bool:
        if words not in self._public:
            edge = " " if len(words) < 8 else ""  # A short word is not public for being part of a longer one.
            texts = (_public_words(*file) for file in self._public_files)
            self._public[words] = any(
                f"{edge}{words}{edge}" in f" {text} " for text in chain([self._names], texts)
            )
        return self._public[words]

    def is_public(self, text: str) -> bool:
        return bool(words := reduce_to_words(text)) and self._is_public(words)

    def find(self, line: str, output: bool) -> list[Span]:
        if (line, output) not in self._known:
            text, _, large = self._index
            spans = text.find(line, self._is_public, output)
            if output and large:
                words = (word for word in re.findall(r"[^\W_]{4,}", line) if not is_ordinary(word.lower()))
                needles = sorted(set(words), key=len, reverse=True)[:_MOST_NEEDLES]
                near = PrivateText(
                    part for path in large for part in _surroundings(self._root / path, needles)
                )
                spans += near.find(line, self._is_public, output)
            self._known[line, output] = spans
        return self._known[line, output]


def redactor_for(files: Files, shown: str = "") -> Redactor:
    """For the environment, `.env` files, and whatever git ignores. `shown` is the user's target."""
    return Redactor(origins=_Origins(files, shown))
