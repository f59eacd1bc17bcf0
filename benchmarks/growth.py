"""Time, memory and disk on a project of quick tests, and on one ten times larger, each beside plain pytest.

The warm change is a new function with its test. Memory is the peak, by PSS, of the daemon with all of its children.
"""

import json
import os
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from statistics import median

import psutil
from checkouts import make_environment
from histories import NO_CHECKERS, commit_all, timed
from verdicts import assay_command

SIZES = (100, 1000)
FUNCTIONS, SAMPLES = 10, 5
COLUMNS = ("Tests", "pytest", "First check", "Warm check", "Warm memory", "Store")


def build(root: Path, modules: int) -> None:
    """Each module has a test file, and uses one of ten base modules."""
    (root / "app").mkdir(parents=True)
    (root / "tests").mkdir()
    (root / "pyproject.toml").write_text('[tool.pytest.ini_options]\npythonpath = ["."]\n')
    (root / ".gitignore").write_text("__pycache__\n.pytest_cache\n")
    (root / "app" / "__init__.py").touch()
    for m in range(modules):
        head = f"from app import part_{m % 10}\n\n\n" if m >= 10 else ""
        value = f"part_{m % 10}.step_{m % 10}_0(x)" if m >= 10 else "x"
        source = (f"def step_{m}_{f}(x):\n    return {value} + {f}\n" for f in range(FUNCTIONS))
        tests = (
            f"def test_{m}_{f}():\n    assert part_{m}.step_{m}_{f}(1) == {f + 1}\n" for f in range(FUNCTIONS)
        )
        (root / "app" / f"part_{m}.py").write_text(head + "\n\n".join(source))
        (root / "tests" / f"test_{m}.py").write_text(f"from app import part_{m}\n\n\n" + "\n\n".join(tests))


def add_function(root: Path, module: int) -> None:
    with (root / "app" / f"part_{module}.py").open("a") as source:
        source.write(f"\n\ndef extra_{module}(x):\n    return x * 2\n")
    with (root / "tests" / f"test_{module}.py").open("a") as tests:
        tests.write(f"\n\ndef test_extra():\n    assert part_{module}.extra_{module}(2) == 4\n")


def check(root: Path, environment: dict[str, str]) -> float:
    seconds, done = timed(assay_command("check", "--json"), root, environment)
    if (report := json.loads(done.stdout))["verdict"] != "verified":
        raise SystemExit(f"A right edit was not verified: {report['message']}")
    return seconds


def peak_memory(root: Path, environment: dict[str, str]) -> int:
    """During one more check, which is not timed, since sampling slows it."""
    processes = psutil.process_iter(["cmdline"])
    daemon = next(
        one for one in processes if {"assay.service.daemon", str(root)} <= set(one.info["cmdline"] or ())
    )
    most = 0
    with ThreadPoolExecutor() as pool:
        checking = pool.submit(check, root, environment)
        while not checking.done():
            with suppress(psutil.Error):
                most = max(
                    most,
                    sum(one.memory_full_info().pss for one in (daemon, *daemon.children(recursive=True))),
                )
            time.sleep(0.02)
        checking.result()
    return most


def measure(modules: int, scratch: Path, python: Path) -> list[str]:
    build(root := scratch / f"project-{modules}", modules)
    home = scratch / f"home-{modules}"
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    environment |= {"ASSAY_HOME": str(home), "ASSAY_PYTHON": str(python), "ASSAY_CHECKERS": NO_CHECKERS}
    own = [timed([str(python), "-m", "pytest", "-q"], root, environment)[0] for _ in range(2)][-1]
    try:
        seconds: list[float] = []
        for module in range(50, 51 + SAMPLES):
            commit_all(root)
            add_function(root, module)
            seconds.append(check(root, environment))
        commit_all(root)
        add_function(root, 49)
        memory = peak_memory(root, environment)
    finally:
        subprocess.run(assay_command("daemon", "stop"), env=environment, capture_output=True, check=False)
    store = sum(file.stat().st_size for file in home.rglob("results-*.sqlite*"))
    times = (f"{value:.2f} s" for value in (own, seconds[0], median(seconds[1:])))
    return [f"{modules * FUNCTIONS:,}", *times, f"{memory / 1e6:.0f} MB", f"{store / 1e6:.2f} MB"]


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name).resolve()
        make_environment(scratch / "environment", "pytest")
        print("|", " | ".join(COLUMNS), "|\n|" + "--:|" * len(COLUMNS))
        for modules in SIZES:
            print(
                "|",
                " | ".join(measure(modules, scratch, scratch / "environment/bin/python")),
                "|",
                flush=True,
            )


if __name__ == "__main__":
    main()
