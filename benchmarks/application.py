"""`assay check` on healthchecks, a Django site, beside its own `manage.py test`.

edits    with default settings: a first check of a right one-line edit, and then right and wrong ones in turn
history  12 consecutive commits with tests only, each laid over the clone as uncommitted work
"""

import subprocess
import tempfile
from collections.abc import Generator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from statistics import median

from checkouts import parser_for
from histories import NO_CHECKERS, check, git, lay_over, prepare, timed
from verdicts import assay_command

LAST, COMMITS = "29b5ec25", 12
PACKAGES = ["-r", "requirements.txt", "apprise", "minio", "time-machine"]
PACKAGES += ["mypy==2.3.1", "django-stubs==6.1.0", "types-Markdown", "types-pycurl", "types-pygments"]
"""Its requirements-dev.txt too, apart from the MySQL driver, which needs a compiler and headers."""
EDITS = [
    ("hc/front/views.py", 'check.name = form.cleaned_data["name"]', ".strip()", ".upper()"),
    ("hc/api/views.py", "check.last_start = None", " or None", " or check.created"),
    ("hc/lib/date.py", "total_seconds = int(duration.total_seconds())", " + 0", " + 3600"),
    ("hc/accounts/views.py", 'project.name = form.cleaned_data["name"]', ".strip()", ".upper()"),
]
"""A file, a statement in it, and what a right edit and a wrong one append to that statement."""


@contextmanager
def own_home(root: Path, environment: dict[str, str]) -> Generator[dict[str, str]]:
    with tempfile.TemporaryDirectory() as home:
        environment = environment | {"ASSAY_HOME": home}
        try:
            yield environment
        finally:
            timed(assay_command("daemon", "stop"), root, environment)


def own_tests(root: Path, environment: dict[str, str]) -> tuple[float, bool]:
    seconds, done = timed([str(root / ".venv/bin/python"), "manage.py", "test"], root, environment)
    return seconds, done.returncode == 0


def check_edit(root: Path, environment: dict[str, str], number: int, is_right: bool) -> float:
    path, statement, right, wrong = EDITS[number]
    git(root, "checkout", "--quiet", "--force", LAST)
    text = (root / path).read_text()
    (root / path).write_text(text.replace(statement, statement + (right if is_right else wrong), 1))
    report = check(root, environment)
    assert report["verdict"] == ("verified" if is_right else "failed"), report["message"]
    return report["seconds"]


def edits(root: Path, environment: dict[str, str]) -> str:
    git(root, "checkout", "--quiet", "--force", LAST)
    own = min(own_tests(root, environment)[0] for _ in range(2))
    with own_home(root, environment) as with_assay:
        first = check_edit(root, with_assay, 0, is_right=True)
        right, wrong = list[float](), list[float]()
        for number in range(1, len(EDITS)):
            right.append(check_edit(root, with_assay, number, is_right=True))
            wrong.append(check_edit(root, with_assay, number, is_right=False))
    return (
        f"manage.py test takes {own:.1f} s, and the first check {first:.1f} s. "
        f"Then the medians are {median(right):.1f} s for a right edit, and {median(wrong):.1f} s for a wrong one."
    )


def history(root: Path, environment: dict[str, str], commits: list[str]) -> str:
    git(root, "checkout", "--quiet", "--force", commits[0])
    reports, own = [], []
    with own_home(root, environment | {"ASSAY_CHECKERS": NO_CHECKERS}) as with_assay:
        timed(assay_command("map"), root, with_assay)
        for before, commit in pairwise(commits):
            lay_over(root, before, commit)
            reports.append(check(root, with_assay))
    for commit in commits[1:]:
        git(root, "checkout", "--quiet", "--force", commit)
        own.append(own_tests(root, environment))
    verdicts = [report["verdict"] for report in reports]
    wrong = sum((verdict == "failed") == passes for verdict, (_, passes) in zip(verdicts, own, strict=True))
    return (
        f"Assay takes {sum(report['seconds'] for report in reports):.0f} s, and manage.py test "
        f"{sum(seconds for seconds, _ in own):.0f} s. {verdicts.count('verified')} are verified, and {wrong} disagree."
    )


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--steps", default="edits,history", help="which to run")
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    source, root = options.clones / "healthchecks", options.work / "healthchecks"
    listing = ["git", "rev-list", "--reverse", "--first-parent", f"--max-count={COMMITS + 1}", LAST]
    commits = subprocess.run(listing, cwd=source, capture_output=True, text=True, check=True).stdout.split()
    row = {"start": commits[0], "python": "3.13", "packages": PACKAGES, "editable": False}
    environment = prepare(row, source, root, [])
    for step in options.steps.split(","):
        print(
            edits(root, environment) if step == "edits" else history(root, environment, commits), flush=True
        )


if __name__ == "__main__":
    main()
