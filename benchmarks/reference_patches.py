"""SWE-bench Lite's reference patches: does `assay verify` reject one?

Each is judged over its base commit with the instance's tests. They need mpmath 1.3, which the project does not pin.
"""

import shutil
import subprocess
from collections.abc import Iterator

from checkouts import Checkout, install_checkers, make_environment, origin, parser_for, pick, read_rows
from verdicts import Result, fresh_home, run_assay, tabulate


def main() -> None:
    options = parser_for(__doc__).parse_args()
    rows = [
        row | {"commit": row["base_commit"]} for row in read_rows(options.data / "swebench-lite-sample.jsonl")
    ]

    def results() -> Iterator[Result]:
        for row in pick(rows, options.only):
            checkout = Checkout(options.work / row["instance_id"], row["commit"])
            root = checkout.root
            shutil.rmtree(root, ignore_errors=True)
            source = origin(row["repo"], options.work, options.clones)
            subprocess.run(["git", "clone", "-qsn", source, root], check=True)
            checkout.git("checkout", "--quiet", "--detach", row["commit"])
            checkout.git("apply", "--index", stdin=row["test_patch"].encode())
            checkout.git("commit", "--quiet", "--message", "Add the tests")
            make_environment(root / ".venv", "mpmath==1.3.0", "pytest<8", "py", "hypothesis")
            install_checkers(root)
            with fresh_home() as (scratch, environment):
                (patch := scratch / "reference.patch").write_text(row["patch"])
                report, seconds = run_assay(["verify", str(patch), "--json"], root, environment)
            yield Result(row["instance_id"], "reference", ["verified", "unproven"], report, seconds)

    tabulate(results(), options.out)


if __name__ == "__main__":
    main()
