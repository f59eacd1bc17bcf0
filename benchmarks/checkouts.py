"""Checkouts of real projects, each with an environment of its own, kept between runs."""

import argparse
import fcntl
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Generator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

REPOSITORY = Path(__file__).resolve().parents[1]
CHECKERS = ("ruff", "black", "flake8", "mypy")
Row = dict[str, Any]


def _path(text: str) -> Path:
    return Path(text).resolve()


def parser_for(description: str | None, *, clones: bool = True) -> argparse.ArgumentParser:
    """The options that the benchmarks share."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    work = os.environ.get("BENCHMARK_WORK", f"{tempfile.gettempdir()}/assay-benchmarks")
    parser.add_argument("--work", type=_path, default=work, help="the cache folder (BENCHMARK_WORK)")
    parser.add_argument("--data", type=_path, default=REPOSITORY.parent / "shared" / "data")
    parser.add_argument("--out", type=_path, help="write the results there, as JSON lines")
    if clones:
        parser.add_argument("only", nargs="*", help="projects or commit prefixes; all by default")
        parser.add_argument(
            "--clones",
            type=_path,
            default=os.environ.get("BENCHMARK_CLONES"),
            help="holds a git directory for each project (BENCHMARK_CLONES); without it, GitHub is used",
        )
    return parser


def read_rows(file: Path) -> list[Row]:
    if not file.is_file():
        sys.exit(f"There is no {file}. Give the folder that holds it with --data.")
    return [json.loads(line) for line in file.read_text().splitlines()]


def name_of(row: Row) -> str:
    return f"{row['repo'].partition('/')[2]}-{row['commit'][:8]}"


def pick(rows: list[Row], only: Sequence[str]) -> list[Row]:
    """The rows of those projects or commits."""

    def wanted(row: Row) -> bool:
        return any(word in name_of(row) or row["commit"].startswith(word) for word in only)

    return [row for row in rows if not only or wanted(row)] or sys.exit(f"No row matches {' '.join(only)}.")


@contextmanager
def locked(folder: Path) -> Generator[None]:
    folder.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _uv(*arguments: str | Path) -> None:
    uv = shutil.which("uv", path=Path(sys.executable).parent) or shutil.which("uv")
    if uv is None:
        sys.exit("The environments are made with uv. Install it with `pip install uv`.")
    subprocess.run([uv, "--quiet", *arguments], check=True)


def make_environment(folder: Path, *requirements: str) -> None:
    _uv("venv", "--clear", "--python", sys.executable, folder)
    _uv("pip", "install", "--compile-bytecode", "--python", folder, *requirements)


def configured_checkers(root: Path) -> dict[str, list[str]]:
    """The requirements for each checker that a maintainer would have: at its hook's version, if it has one."""

    def text(name: str) -> str:
        return (root / name).read_text() if (root / name).exists() else ""

    settings = "\n".join(map(text, ("pyproject.toml", "setup.cfg", "tox.ini", ".flake8")))
    found = {tool: [tool] for tool in CHECKERS if re.search(rf"(?m)^\[(tool\.)?{tool}\b", settings)}
    for repository in (yaml.safe_load(text(".pre-commit-config.yaml")) or {}).get("repos", []):
        for hook in repository["hooks"]:
            if (tool := hook["id"].partition("-")[0]) in CHECKERS:
                version = re.fullmatch(r"v?(\d+\.\w[\w.]*)", str(repository.get("rev")))
                pinned = f"{tool}=={version[1]}" if version and tool in repository["repo"] else tool
                found[tool] = [pinned, *hook.get("additional_dependencies", [])]
    return found


def install_checkers(root: Path) -> None:
    for tool, requirements in configured_checkers(root).items():
        install = ("pip", "install", "--compile-bytecode", "--python", root / ".venv")
        try:
            _uv(*install, "--only-binary=:all:", *requirements)
        except subprocess.CalledProcessError:  # That version is older than this Python.
            _uv(*install, tool)


@dataclass(frozen=True)
class Checkout:
    root: Path
    commit: str

    @property
    def python(self) -> Path:
        return self.root / ".venv" / "bin" / "python"

    @property
    def installed(self) -> Path:
        """Lists what the installation added to the tree, such as .venv and a generated version file."""
        return self.root / ".git" / "installed"

    def git(self, *arguments: str, stdin: bytes | None = None) -> bytes:
        identity = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid"]
        command = ["git", *identity, *arguments]
        return subprocess.run(command, cwd=self.root, input=stdin, stdout=subprocess.PIPE, check=True).stdout

    def reset(self) -> None:
        """Go back to the commit's parent, as it was just after the installation."""
        self.git("checkout", "--quiet", "--force", "--detach", f"{self.commit}^")
        installed = [f"/{path}" for path in self.installed.read_text().splitlines()]
        (self.root / ".git" / "info" / "exclude").write_text("\n".join(installed))
        self.git("clean", "-qfdx", *(f"--exclude={path}" for path in installed))

    def lay_over(self, *paths: str) -> None:
        """Commit these files as the row's commit has them."""
        self.git("checkout", "--quiet", self.commit, "--", *paths)
        self.git("commit", "--quiet", "--message", "Prepare the base")

    def apply_commit(self) -> None:
        """Leave the commit's changes in the work tree, with its new files untracked."""
        diff = self.git("diff", "--binary", f"{self.commit}^", self.commit)
        self.git("apply", "--whitespace=nowarn", stdin=diff)

    def versions(self, path: str) -> tuple[str, str]:
        """A file's text before and after the commit."""
        old, new = (self.git("show", f"{self.commit}{parent}:{path}").decode() for parent in ("^", ""))
        return old, new


def origin(repo: str, work: Path, clones: Path | None) -> Path:
    clone = (clones or work / "clones") / repo.partition("/")[2]
    if clones is None:
        with locked(clone):
            if not clone.exists():
                subprocess.run(
                    ["git", "clone", "-q", "--bare", f"https://github.com/{repo}", clone], check=True
                )
    return clone


@contextmanager
def checked_out(row: Row, work: Path, clones: Path | None = None) -> Generator[Checkout]:
    """A clean checkout of the parent of the row's commit. Anyone else who asks for it waits."""
    checkout = Checkout(work / name_of(row), row["commit"])
    root = checkout.root
    with locked(root):
        if not checkout.installed.exists():
            shutil.rmtree(root, ignore_errors=True)
            subprocess.run(["git", "clone", "-qn", origin(row["repo"], work, clones), root], check=True)
            checkout.git("checkout", "--quiet", "--detach", f"{checkout.commit}^")
            make_environment(root / ".venv", "--editable", str(root), *row["packages"])
            install_checkers(root)
            checkout.installed.write_bytes(checkout.git("ls-files", "--others", "--directory"))
        checkout.reset()
        try:
            yield checkout
        finally:
            checkout.reset()


def main() -> None:
    options = parser_for("Prepare the checkouts for real_bugs.py and real_commits.py.").parse_args()
    rows = [row for kind in ("bugs", "commits") for row in read_rows(options.data / f"real-{kind}-dev.jsonl")]
    for row in pick(rows, options.only):
        with checked_out(row, options.work, options.clones) as checkout:
            print(checkout.root, flush=True)


if __name__ == "__main__":
    main()
