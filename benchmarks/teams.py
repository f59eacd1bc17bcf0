"""What a team gains from sharing results, on a real project's history, with tests only.

record     records at the history's start, and exports
import     a clone with another home imports that ten commits later, and checks the next commit
shards     four processes, each with a home of its own, run the whole suite on that commit by the recorded times
reshards   the same again, by the times that those shards have recorded
worktrees  ten worktrees of the clone each check an edit, through their daemons

The later steps need `record` to have run, now or before. Shards run one after another, so that each has a core.
"""

import json
import shlex
import shutil
import sys
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import psutil
from checkouts import Row, origin, parser_for, read_rows
from histories import NO_CHECKERS, git, lay_over, prepare, timed
from verdicts import assay_command

COMMITS_LATER, SHARDS, WORKTREES = 10, 4, 10


@dataclass(frozen=True)
class Machine:
    root: Path
    environment: dict[str, str]

    def with_new_home(self, name: str) -> "Machine":
        shutil.rmtree(home := self.root.parent / f"home-{name}", ignore_errors=True)
        return replace(self, environment=self.environment | {"ASSAY_HOME": str(home)})

    def map(self, *arguments: object) -> float:
        seconds, done = timed(assay_command("map", *map(str, arguments)), self.root, self.environment)
        if done.returncode:
            sys.exit(done.stderr)
        print(f"  {seconds:.1f} s:", *done.stdout.splitlines(), flush=True)
        return seconds

    def check(self, *arguments: str) -> tuple[float, dict[str, Any]]:
        seconds, done = timed(assay_command("check", "--json", *arguments), self.root, self.environment)
        report = json.loads(done.stdout or sys.exit(done.stderr))
        counts = "{ran} ran, {reused} reused".format(**report["tests"])
        print(
            f"  {seconds:.1f} s: check",
            *arguments,
            report["verdict"],
            counts,
            report["whole_suite"],
            flush=True,
        )
        return seconds, report


class Team:
    def __init__(self, row: Row, source: Path, folder: Path) -> None:
        self._row, self._source, self._folder = row, source, folder
        self._file = folder / "map.gz"

    def _clone(self, name: str) -> Machine:
        root, command = self._folder / name, shlex.join(["pytest", *self._row["args"]])
        settings = {"ASSAY_CHECKERS": NO_CHECKERS, "ASSAY_TEST_COMMAND": command, "ASSAY_DAEMON": "0"}
        return Machine(root, prepare(self._row, self._source, root, []) | settings).with_new_home(name)

    def _later(self) -> Machine:
        machine = self._clone("later")
        lay_over(machine.root, *self._row["commits"][COMMITS_LATER - 1 : COMMITS_LATER + 1])
        return machine

    def record(self) -> str:
        self._clone("first").map("--export", self._file)
        return f"The file has {self._file.stat().st_size / 10**6:.2f} MB."

    def reuse(self) -> str:
        machine = self._later()
        machine.map("--import", self._file)
        seconds, report = machine.check()
        whole = machine.check("--all")[1]
        suite, _ = timed(["pytest", "-q", *self._row["args"]], machine.root, machine.environment)
        return (
            f"The first check takes {seconds / suite:.2f} of pytest's {suite:.0f} s. "
            f"It is {report['verdict']}, and with --all {whole['verdict']}."
        )

    def shards(self) -> str:
        return self._in_shards(self._file, "shard")

    def reshards(self) -> str:
        machine, record = self._later(), self._folder / "map-of-shards.gz"
        machine.map("--import", *self._folder.glob("shard-*.gz"), "--export", record)
        return self._in_shards(record, "reshard")

    def _in_shards(self, record: Path, name: str) -> str:
        machine, files = self._later(), [self._folder / f"{name}-{n}.gz" for n in range(1, SHARDS + 1)]
        times = [
            machine.with_new_home("shard").map(
                *("--import", record, "--all", "--shard", f"{number}/{SHARDS}", "--export", file)
            )
            for number, file in enumerate(files, 1)
        ]
        machine.map("--import", *files)
        verdict = machine.check()[1]["verdict"]
        return f"The slowest shard takes {max(times) / min(times) - 1:.0%} longer than the quickest. It is {verdict}."

    def worktrees(self) -> str:
        main = self._clone("first")
        main.map("--import", self._file)
        environment, peak, reports = main.environment | {"ASSAY_DAEMON": "1"}, 0, []
        del environment["VIRTUAL_ENV"]
        try:
            for number, commit in enumerate(self._row["commits"][:WORKTREES]):
                shutil.rmtree(root := self._folder / f"worktree-{number}", ignore_errors=True)
                git(main.root, "worktree", "add", "--force", "--detach", str(root))
                lay_over(root, f"{commit}^", commit)
                reports.append(Machine(root, environment).check()[1])
                peak = max(peak, _memory_of_daemons(Machine(root, environment)))
        finally:
            timed(assay_command("daemon", "stop"), main.root, environment)
        reused, ran = (sum(report["tests"][key] for report in reports) for key in ("reused", "ran"))
        return f"They reuse {reused / (reused + ran):.0%} of results, and hold at most {peak / 10**6:.0f} MB."


def _memory_of_daemons(machine: Machine) -> int:
    """With all that they started. A page that processes share is counted once."""
    _, done = timed(assay_command("daemon", "status", "--json"), machine.root, machine.environment)
    total = 0
    for daemon in json.loads(done.stdout)["daemons"]:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(daemon["pid"])
            total += sum(one.memory_full_info().pss for one in (process, *process.children(recursive=True)))
    return total


STEPS = {
    "record": Team.record,
    "import": Team.reuse,
    "shards": Team.shards,
    "reshards": Team.reshards,
    "worktrees": Team.worktrees,
}


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--steps", nargs="+", choices=STEPS, default=list(STEPS))
    options = parser.parse_args()
    for row in read_rows(options.data / "histories-dev.jsonl"):
        if (name := row["repo"].partition("/")[2]) in (options.only or ["networkx"]):
            (folder := options.work / f"teams-{name}").mkdir(parents=True, exist_ok=True)
            team = Team(row, origin(row["repo"], options.work, options.clones), folder)
            for step in options.steps:
                print(f"{name}, {step}: {STEPS[step](team)}", flush=True)


if __name__ == "__main__":
    main()
