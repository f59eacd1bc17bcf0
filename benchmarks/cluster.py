"""Dask workers on loopback, each a process with a home of its own.

bugs     the verdicts on seeded bugs in toolz, with two workers and with none; one worker is killed during a check
waiting  a check of a suite that mostly sleeps, with one worker and with eight
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from typing import Any

import psutil
from checkouts import REPOSITORY, parser_for
from histories import NO_CHECKERS, commit_all, git, timed
from seeding import fetch, plain_python, seeded_bugs
from verdicts import assay_command

sys.path.append(str(REPOSITORY / "tests"))
from clusters import Cluster

BUGS, FILES, WORKERS = 20, 80, 8
SLEEPS = "import time\n\nimport m\n\n\ndef test_it():\n    time.sleep(1)\n    assert m.f(1) == 1\n"


def assay(root: Path, home: str, cluster: str, *arguments: str) -> tuple[float, str]:
    variables = {"ASSAY_HOME": str(root.parent / home), "ASSAY_CLUSTER": cluster}
    seconds, done = timed(assay_command(*arguments), root, os.environ | variables)
    return seconds, done.stdout or sys.exit(done.stderr)


def check(root: Path, home: str, cluster: str = "") -> tuple[float, dict[str, Any]]:
    seconds, printed = assay(root, home, cluster, "check", "--json")
    return seconds, json.loads(printed)


def _started_by(worker: subprocess.Popen[bytes]) -> set[int]:
    return {child.pid for child in psutil.Process(worker.pid).children(recursive=True)}


def check_while_killing(root: Path, cluster: Cluster) -> dict[str, Any]:
    """The first worker to start a process for this check is killed, if any does."""
    before = {worker: _started_by(worker) for worker in cluster.workers}
    with ThreadPoolExecutor() as pool:
        job = pool.submit(check, root, "there", cluster.address)
        while not job.done() and not (busy := [one for one in before if _started_by(one) - before[one]]):
            time.sleep(0.01)
        for worker in busy[:1]:
            worker.kill()
        return job.result()[1]


def bugs(folder: Path, work: Path) -> str:
    commit_all(root := shutil.copytree(fetch("toolz", work), folder / "toolz"))
    agreed, losses = 0, 0
    with Cluster(folder) as cluster:
        cluster.add_workers(2)
        assay(root, "here", "", "map")
        print(assay(root, "there", cluster.address, "map")[1], end="")
        for number, bug in enumerate(islice(seeded_bugs(root, "toolz", 1, 1), BUGS)):
            text = (root / bug.path).read_text()
            (root / bug.path).write_text(bug.applied_to(text))
            if number >= BUGS // 2 and all(worker.poll() is None for worker in cluster.workers):
                there = check_while_killing(root, cluster)
            else:
                there = check(root, "there", cluster.address)[1]
            here = check(root, "here")[1]
            (root / bug.path).write_text(text)
            print(
                f"  {bug.function}: {here['verdict']} here, {there['verdict']} there",
                *there["notes"],
                flush=True,
            )
            agreed += here["verdict"] == there["verdict"]
            losses += any("it was lost" in note for note in there["notes"])
    return f"{agreed} of {BUGS} verdicts agree. A worker was lost during {losses} of the checks."


def waiting(folder: Path, _work: Path) -> str:
    (root := folder / "waits").mkdir()
    (root / "m.py").write_text("def f(n):\n    return n\n")
    for number in range(FILES):
        (root / f"test_{number:02}.py").write_text(SLEEPS)
    commit_all(root)
    seconds: dict[int, float] = {}
    for count in (WORKERS, 1):
        with Cluster(folder / str(count)) as cluster:
            cluster.add_workers(count)
            git(root, "checkout", "m.py")
            assay(root, "here", cluster.address, "map")
            (root / "m.py").write_text(f"def f(n):\n    return n * {count} // {count}\n")
            seconds[count], report = check(root, "here", cluster.address)
            assert (report["verdict"], report["tests"]["ran"], report["notes"]) == ("verified", FILES, []), (
                report
            )
    one, many = seconds[1], seconds[WORKERS]
    return f"One worker takes {one:.1f} s and {WORKERS} take {many:.1f} s, which is {one / many:.1f} times faster."


STEPS = {"bugs": bugs, "waiting": waiting}


def main() -> None:
    parser = parser_for(__doc__, clones=False)
    parser.add_argument("--steps", nargs="+", choices=STEPS, default=list(STEPS))
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    python = str(plain_python(options.work))
    os.environ |= {"ASSAY_PYTHON": python, "ASSAY_CHECKERS": NO_CHECKERS, "ASSAY_DAEMON": "0"}
    for step in options.steps:
        with tempfile.TemporaryDirectory() as folder:
            print(f"{step}: {STEPS[step](Path(folder).resolve(), options.work)}", flush=True)


if __name__ == "__main__":
    main()
