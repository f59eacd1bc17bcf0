"""Run Assay from this checkout. It needs only Python 3.11 or later, and sets up .venv by itself.

python3 dev.py test [PYTEST ARGUMENTS]
python3 dev.py demo          (or any other assay command)
python3 dev.py install       only set up .venv
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def install() -> None:
    inputs = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    wanted, stamp = hashlib.sha256(inputs).hexdigest(), VENV / "installed"
    if stamp.exists() and stamp.read_text() == wanted:
        return
    print(f"Installing Assay in {VENV}", file=sys.stderr)
    if not PYTHON.exists():
        venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
    arguments = ["install", "--quiet", "--constraint", "constraints.txt", "--editable", ".[dev]"]

    def works(*command: str) -> bool:
        return subprocess.run([PYTHON, "-m", *command], cwd=ROOT, check=False).returncode == 0

    # uv is many times faster, but only pip reads pip's configuration, such as a private index.
    quickly = works("pip", "install", "--quiet", "uv") and works(
        "uv", "pip", *arguments, "--compile-bytecode", "--python", str(PYTHON)
    )
    if not quickly and not works("pip", *arguments):
        sys.exit("The installation failed. The lines above say why.")
    works("compileall", "-q", "server")  # As an ordinary install would, since Python may be told not to.
    stamp.write_text(wanted)


def main() -> int:
    if sys.version_info < (3, 11):  # noqa: UP036 - This script is how a person finds that out.
        sys.exit("Assay needs Python 3.11 or later.")
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    install()
    command, *arguments = sys.argv[1:]
    if command == "install":
        return 0
    if command == "test":
        return subprocess.call(
            [PYTHON, "-m", "pytest", "--numprocesses=auto", "--dist=worksteal", *arguments], cwd=ROOT
        )
    return subprocess.call([PYTHON, "-m", "assay", command, *arguments])


if __name__ == "__main__":
    sys.exit(main())
