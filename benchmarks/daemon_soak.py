"""Four clients ask one daemon for checks, while files change, branches switch and the daemon is killed.

A report's diff shows which content it judged. That content must have been on disk during the request, and a cold
run on it must give the same verdict and the same findings.
"""

import argparse
import json
import os
import random
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil

from assay.service.client import tell_daemons

TEST = "from m import fee\n\n\ndef test_fee():\n    assert (fee(10), fee(60)) == (5, 0)\n"
BODIES = {
    "one": "return 0 if basket >= 50 else 5",
    "two": "return 5 if basket < 50 else 0",
    "wrong": "return 0 if basket >= 50 else 6",
    "unrun": "if basket < 0:\n        return 9\n    return 5 * (basket < 50)",
    "broken": "return (",
}
BRANCHES = ("one", "two")
ROUTES = (["--json"], ["--json", "--base", "HEAD"], ["--json", "--staged"])


class Project:
    def __init__(self, root: Path) -> None:
        self.root, self.edits = root, 0
        root.mkdir()
        (root / "test_m.py").write_text(TEST)
        self.git("init")
        for branch in BRANCHES:
            self.git("checkout", "-b", branch)
            self.write(branch, numbered=False)
            self.git("add", "-A")
            self.git("commit", "-m", branch)

    def git(self, *arguments: str) -> None:
        identity = ["-c", "user.name=Assay", "-c", "user.email=assay@example.invalid"]
        subprocess.run(["git", *identity, *arguments], cwd=self.root, check=True, capture_output=True)

    def write(self, body: str | None, numbered: bool = True) -> None:
        """A number makes each edit new to every cache."""
        self.edits += 1
        if body is None:
            (self.root / "m.py").unlink()
            return
        text = body and f"def fee(basket):\n    {BODIES[body]}\n" + f"# Edit {self.edits}.\n" * numbered
        (staged := self.root.with_name("staged")).write_text(text)
        staged.replace(self.root / "m.py")

    def check(self, route: list[str], **env: str) -> dict | None:
        """None if it was refused."""
        command = [sys.executable, "-m", "assay", "check", *route]
        done = subprocess.run(command, cwd=self.root, env=os.environ | env, capture_output=True, check=False)
        assert done.returncode in (0, 1) or b"kept changing" in done.stderr, done.stderr.decode()
        return json.loads(done.stdout) if done.stdout else None


def content_of(report: dict) -> str:
    return re.sub(r"Edit \d+", "Edit", report["diff"] or report["best_attempt"])


def verdict_of(report: dict) -> tuple:
    return report["verdict"], sorted(
        {(f["code"], f["line"]) for f in report["findings"] if f["level"] != "note"}
    )


def cold_verdicts(project: Project) -> dict[str, tuple]:
    """While git switches branches, the file may be gone, empty, or as the other branch has it."""
    known = {}
    for branch in BRANCHES:
        for body, numbered in [*((b, True) for b in BODIES), *((b, False) for b in (*BRANCHES, "", None))]:
            project.git("checkout", "-f", branch)
            project.write(body, numbered)
            report = project.check(ROUTES[0], ASSAY_DAEMON="0")
            known[content_of(report)] = verdict_of(report)
    project.git("checkout", "-f", BRANCHES[0])
    return known


def daemons() -> list[psutil.Process]:
    return [psutil.Process(status["pid"]) for status in tell_daemons("status")]


def disturb(project: Project, done: threading.Event, seen: set[psutil.Process], counts: Counter) -> None:
    chance = random.Random(1)
    while not done.wait(chance.uniform(0.1, 2)):
        kind = chance.choices(["edit", "switch", "kill"], [16, 3, 0 if counts["calm"] else 2])[0]
        counts[kind] += 1
        with suppress(psutil.Error):
            for daemon in daemons():
                seen.update([daemon, *daemon.children(recursive=True)])
                daemon.kill() if kind == "kill" else None
        if kind == "edit":
            project.write(chance.choice(list(BODIES)))
        elif kind == "switch":
            project.git("checkout", "-f", chance.choice(BRANCHES))


def soak(project: Project, requests: int) -> None:
    cold, counts, seen, done, memory = cold_verdicts(project), Counter(), set(), threading.Event(), []

    def ask(number: int) -> None:
        counts["calm"] = number > requests * 0.3  # From here on, one daemon lives long enough to show a leak.
        oldest = project.edits - 1
        if not (report := project.check(ROUTES[number % 10 // 8 + number % 10 // 9])):
            counts["refused"] += 1
            return
        edit = re.search(r"Edit (\d+)", report["diff"] or report["best_attempt"])
        right = cold.get(content_of(report)) == verdict_of(report) and (not edit or int(edit[1]) >= oldest)
        counts[report["verdict"] if right else "WRONG"] += 1
        if not right:
            print(cold.get(content_of(report)), json.dumps(report), file=sys.stderr)
        if counts["calm"] and number % (requests // 10) == 0:
            memory.extend(daemon.memory_info().rss >> 20 for daemon in daemons())

    (disturber := threading.Thread(target=disturb, args=(project, done, seen, counts))).start()
    try:
        with ThreadPoolExecutor(4) as clients:
            list(clients.map(ask, range(requests)))
    finally:
        done.set()
        disturber.join()
        tell_daemons("stop")
    time.sleep(3)
    left = [process for process in seen if process.is_running() and process.status() != psutil.STATUS_ZOMBIE]
    del counts["calm"]
    print(f"{dict(counts)}\n{len(left)} of {len(seen)} processes left. The daemon's memory, in MB: {memory}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=1000)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        os.environ |= {"ASSAY_HOME": str(folder / "home"), "XDG_RUNTIME_DIR": name, "ASSAY_DAEMON": "1"}
        soak(Project(folder / "project"), parser.parse_args().requests)


if __name__ == "__main__":
    main()
