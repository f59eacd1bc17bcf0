"""`assay fix` with no model, on short bug fixes that are mined from the named clones.

A bug is a commit's parent with that commit's tests, where those fail before the fix and pass after it. Each edit that
is verified is printed above the maintainers' fix, since only a reader can say whether the two do the same.
"""

import subprocess
import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from checkouts import Checkout, make_environment, parser_for
from histories import NO_CHECKERS
from verdicts import Result, fresh_home, run_assay, tabulate

from assay.evals.tracks.practical import Fix, fix_commits

MOST_LINES, MOST_TRIED, TEST_SECONDS = 4, 25, 15


def sources_of(fix: Fix) -> list[str]:
    return [path for path in fix.code if path.endswith(".py")]


def diff_of(checkout: Checkout, fix: Fix, context: int = 3) -> str:
    diff = checkout.git("diff", f"--unified={context}", fix.parent, fix.commit, "--", *sources_of(fix))
    return diff.decode(errors="replace")


def is_short(checkout: Checkout, fix: Fix) -> bool:
    lines = diff_of(checkout, fix, context=0).splitlines()
    return sum(line[:1] in "+-" and line[:3] not in ("+++", "---") for line in lines) <= MOST_LINES


def pytest_status(checkout: Checkout, fix: Fix) -> int | None:
    command = [
        checkout.python,
        "-B",
        "-m",
        "pytest",
        "-x",
        *(one for one in fix.tests if one.endswith(".py")),
    ]
    try:
        done = subprocess.run(
            command, cwd=checkout.root, capture_output=True, timeout=TEST_SECONDS, check=False
        )
    except subprocess.TimeoutExpired:
        return None
    return done.returncode


def bugs_in(root: Path) -> Iterator[Fix]:
    """Each is checked out when it is yielded."""
    short = (fix for fix in fix_commits(root) if is_short(Checkout(root, fix.commit), fix))
    for fix in islice(short, MOST_TRIED):
        checkout = Checkout(root, fix.commit)
        checkout.git("checkout", "--quiet", "--force", "--detach", fix.commit)
        if pytest_status(checkout, fix) == 0:
            checkout.git("checkout", "--quiet", "--force", "--detach", fix.parent)
            checkout.lay_over(*fix.tests)
            if pytest_status(checkout, fix) == 1:
                yield fix


def search(root: Path, fix: Fix) -> Result:
    first, *others = (path for path in fix.tests if path.endswith(".py"))
    with fresh_home() as (_, environment):
        environment |= {"ASSAY_CHECKERS": NO_CHECKERS, "ASSAY_TEST_COMMAND": "pytest"}
        report, seconds = run_assay(["fix", "--json", *([] if others else [first])], root, environment)
    if report["verdict"] == "verified":
        theirs = diff_of(Checkout(root, fix.commit), fix)
        print(f"{report['diff']}\nThe maintainers: {fix.subject}\n{theirs}", file=sys.stderr, flush=True)
    verdicts = ("verified", "unproven", "question", "failed")
    return Result(f"{root.name}-{fix.commit[:8]}", "search", verdicts, report, seconds)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--each", type=int, default=4, help="the most bugs from one project")
    parser.add_argument("--packages", nargs="*", default=[], help="what the tests need beside pytest")
    options = parser.parse_args()

    def results() -> Iterator[Result]:
        for name in options.only:
            if not (root := options.work / f"mined-{name}").exists():
                subprocess.run(["git", "clone", "--quiet", options.clones / name, root], check=True)
                make_environment(root / ".venv", "--editable", str(root), "pytest", *options.packages)
            Checkout(root, "").git("checkout", "--quiet", "--force", "--detach", "origin/HEAD")
            yield from (search(root, fix) for fix in islice(bugs_in(root), options.each))

    tabulate(results(), options.out)


if __name__ == "__main__":
    main()
