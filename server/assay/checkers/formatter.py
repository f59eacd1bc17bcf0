"""Black and ruff's formatter. Each place that one would change is a finding."""

import re
from collections.abc import Sequence
from itertools import pairwise

from assay.checkers.base import Checker
from assay.checkers.ruff import own_ruff, with_exclusions
from assay.core.diagnostic import Diagnostic
from assay.core.encoding import decode
from assay.core.finding import Level
from assay.core.snapshot import Snapshot
from assay.core.text import hunks, split_lines

_DOES_NOT_PARSE = re.compile(r"Failed to parse .*\.pyi?:|[Cc]annot parse")


def only_where_edited(old: str, edited: str, formatted: str) -> str:
    """`edited`, with as much of its formatting as touches the lines that differ from `old`."""
    lines, better = split_lines(edited), split_lines(formatted)
    spans = [(start, end) for _, _, start, end in hunks(split_lines(old), lines)]
    for start, end, first, last in reversed([*hunks(lines, better)]):
        margin = not "".join(lines[start:end]).strip()  # Blank lines belong to the code on either side.
        if any(top < end + margin and start < bottom + margin for top, bottom in spans):
            lines[start:end] = better[first:last]
    return "".join(lines)


class Formatter(Checker):
    @property
    def stand_in(self) -> str:
        return "" if self.program or not self.trusted else "ruff"

    def _command(self) -> list[str]:
        choice = self.choice
        given = choice.arguments
        if not self.stand_in or self.name != "black":
            program = own_ruff() if self.stand_in else self._require()
            return [str(program.path), *choice.tool.arguments, *with_exclusions(choice)]
        words = " ".join(given).replace("=", " ").split()
        lengths = (value for flag, value in pairwise(words) if flag in ("-l", "--line-length"))
        quotes = choice.options.get("skip_string_normalization") or {"-S", "--skip-string-normalization"} & {
            *words
        }
        commas = choice.options.get("skip_magic_trailing_comma") or {"-C", "--skip-magic-trailing-comma"} & {
            *words
        }
        return [
            *(str(own_ruff().path), "format", "--no-cache", "--isolated"),
            f"--line-length={next(lengths, choice.options.get('line_length', 88))}",
            f"--config=format.quote-style='{'preserve' if quotes else 'double'}'",
            f"--config=format.skip-magic-trailing-comma={'true' if commas else 'false'}",
        ]

    async def format(self, snapshot: Snapshot, paths: Sequence[str]) -> dict[str, str]:
        """A file that does not parse stays as it is."""
        argv, tree = self._command(), self._tree(self.program or own_ruff())
        async with tree.showing(snapshot):
            for ran in await self._run(tree, argv, paths):
                if ran.status != 0 and not _DOES_NOT_PARSE.search(ran.output):
                    raise self._failure(ran)
            found = {path: tree.read(path) for path in paths}
        return {
            path: decode(data, path) for path, data in found.items() if data and data != snapshot.read(path)
        }

    async def diagnose(self, snapshot: Snapshot, paths: Sequence[str]) -> list[Diagnostic]:
        found: list[Diagnostic] = []
        for path, text in (await self.format(snapshot, paths)).items():
            lines, better = split_lines(snapshot.text(path)), split_lines(text)
            for start, end, first, last in hunks(lines, better):
                wanted = "".join(better[first:last]).rstrip()
                message = f"It would be laid out otherwise. Run `{self.name} {path}`.\n{wanted}".rstrip()
                line = min(start + 1, len(lines))
                found.append(Diagnostic(self.name, path, line, 0, max(line, end), 0, "unformatted", message))
        return found

    def level(self, found: Diagnostic, before: Sequence[Diagnostic]) -> Level:
        """A file that failed the formatter before fails it no more now. A stand-in may simply disagree."""
        failed_before = any(old.path == found.path for old in before)
        if self.stand_in and (failed_before or self.name == "black"):
            return "gap"
        return "note" if failed_before else "reject"
