"""Running Assay's command line as a user does, and tabulating its verdicts."""

import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Generator, Iterable, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any

Report = dict[str, Any]
TIMEOUT = 600


@dataclass(frozen=True)
class Result:
    name: str
    mode: str
    expected: Sequence[str]
    report: Report
    seconds: float
    """By the wall clock, with Assay's start-up."""
    details: Mapping[str, object] = field(default_factory=dict)

    @property
    def verdict(self) -> str:
        return self.report["verdict"]

    @property
    def ok(self) -> bool:
        return self.verdict in self.expected

    @property
    def reason(self) -> str:
        """The first gap or objection."""
        if self.verdict == "verified":
            return ""
        objections = [text for judged in self.report.get("rounds", []) for text in judged["objections"]]
        return " ".join([*self.report.get("gaps", []), *objections, self.report["message"]][0].split())


def error(message: str) -> Report:
    """Stands for the report of a run that gave none."""
    return {"verdict": "error", "message": message}


@contextmanager
def fresh_home() -> Generator[tuple[Path, dict[str, str]]]:
    """A scratch folder, and variables under which Assay has no model, history or user settings."""
    with tempfile.TemporaryDirectory(prefix="benchmark-", ignore_cleanup_errors=True) as name:
        scratch = Path(name).resolve()
        homes = {"ASSAY_HOME": str(scratch / "home"), "XDG_CONFIG_HOME": str(scratch / "config")}
        yield scratch, {**os.environ, **homes, "ASSAY_MODEL": "none", "ASSAY_DAEMON": "0"}


def assay_command(*arguments: str) -> list[str]:
    """The Assay that is installed for this interpreter, so that two releases can be compared."""
    return [sys.executable, "-P", "-m", "assay", *arguments]


def run_assay(arguments: Sequence[str], folder: Path, environment: Mapping[str, str]) -> tuple[Report, float]:
    start = perf_counter()
    try:
        done = subprocess.run(
            assay_command(*arguments),
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=TIMEOUT,
            check=False,
        )
        report = json.loads(done.stdout)
    except subprocess.TimeoutExpired:
        report = error(f"There was no verdict in {TIMEOUT} s.")
    except json.JSONDecodeError:
        report = error(f"Exit status {done.returncode}: {(done.stderr or done.stdout)[-2000:]}")
    return report, perf_counter() - start


def tabulate(results: Iterable[Result], out: Path | None) -> None:
    """Print each result as it comes, and then the totals of each mode."""
    modes: dict[str, list[Result]] = {}
    print(
        "| Name | Mode | Verdict | Expected | Seconds | First gap or objection |\n|---|---|---|---|--:|---|"
    )
    with open(out or os.devnull, "w") as lines:
        for result in results:
            modes.setdefault(result.mode, []).append(result)
            summary = {"verdict": result.verdict, "ok": result.ok, "reason": result.reason}
            print(json.dumps(summary | asdict(result)), file=lines, flush=True)
            cells = [result.name, result.mode, result.verdict, "yes" if result.ok else "NO"]
            cells += [f"{result.seconds:.1f}", result.reason[:160].replace("|", r"\|")]
            print(f"| {' | '.join(cells)} |", flush=True)
    print()
    for mode, found in modes.items():
        verdicts = ", ".join(
            f"{n} {verdict}" for verdict, n in Counter(r.verdict for r in found).most_common()
        )
        seconds = [result.seconds for result in found]
        times = f"median {median(seconds):.1f} s, total {sum(seconds):.0f} s"
        print(
            f"{mode}: {sum(result.ok for result in found)} of {len(found)} as expected ({verdicts}); {times}"
        )
