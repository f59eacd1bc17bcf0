"""Small projects with awkward set-ups: is the verdict among those expected?"""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

from checkouts import Row, locked, make_environment, parser_for, read_rows
from verdicts import Result, assay_command, error, fresh_home, run_assay, tabulate

DATA_FILES = ("projects-dev.jsonl", "applications-dev.jsonl")
ABOUT_SELECTION = ("-not-selected", "-file")
SLOW_TESTS = "import time\n" + "".join(f"\n\ndef test_wait_{n}():\n    time.sleep(1)\n" for n in range(4))
PADDING = {f"tests/test_padding_{n}.py": SLOW_TESTS for n in range(5)}


def environment_with(packages: list[str], work: Path) -> Path:
    folder = work / "environments" / hashlib.sha256(" ".join(sorted(packages)).encode()).hexdigest()[:12]
    with locked(folder):
        if not (folder / "installed").exists():
            make_environment(folder, *packages)
            (folder / "installed").write_text("\n".join(packages))
    return folder


def measure(row: Row, work: Path, padded: bool) -> Result:
    """A row that is `mapped` is always padded. Its `change` is a shell command, run once the map is built."""
    padded = padded or bool(row.get("mapped"))
    venv, mode = environment_with(row["packages"], work), "padded" if padded else "plain"
    with fresh_home() as (scratch, environment):
        environment |= {"VIRTUAL_ENV": str(venv), "PATH": f"{venv / 'bin'}{os.pathsep}{environment['PATH']}"}
        root, candidate = scratch / "project", scratch / "candidate.py"
        for path, text in (row["files"] | (PADDING if padded else {})).items():
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_text(text)
        candidate.write_text(row.get("candidate") or "")
        steps = [["sh", "-c", step] for step in row["setup"]]
        if padded:
            steps.append(assay_command("map"))
        if row.get("change"):
            steps.append(["sh", "-c", row["change"]])
        for step in steps:
            done = subprocess.run(
                step, cwd=root, env=environment, capture_output=True, text=True, check=False
            )
            if done.returncode:
                report = error(f"The step `{step[-1]}` failed: {done.stderr or done.stdout}")
                return Result(row["name"], mode, row["expected"], report, 0)
        arguments = [argument.replace("{candidate}", str(candidate)) for argument in row["args"]]
        return Result(row["name"], mode, row["expected"], *run_assay(arguments, root, environment))


def main() -> None:
    parser = parser_for(__doc__, clones=False)
    parser.add_argument("only", nargs="*", help="names, or parts of them; all by default")
    parser.add_argument(
        "--padded",
        action="store_true",
        help="only the projects about test selection, with 20 s of unrelated tests and a test map",
    )
    parser.add_argument(
        "--file", action="append", help=f"in the data folder; {' and '.join(DATA_FILES)} by default"
    )
    options = parser.parse_args()
    rows = [
        row
        for name in options.file or DATA_FILES
        for row in read_rows(options.data / name)
        if (not options.only or any(word in row["name"] for word in options.only))
        and (not options.padded or row.get("mapped") or row["name"].endswith(ABOUT_SELECTION))
    ]
    if not rows:
        sys.exit(f"No project matches {' '.join(options.only)}.")
    tabulate((measure(row, options.work, options.padded) for row in rows), options.out)


if __name__ == "__main__":
    main()
