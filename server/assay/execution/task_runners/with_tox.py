"""tox's own configuration of each environment, with no environment made."""

# tox has no typed way to be asked. Its plugin interface is used, as tox-uv uses it.
import os
import re
import shlex
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from tox.run import setup_state
from tox.tox_env.python.virtual_env.runner import VirtualEnvRunner
from tox.tox_env.register import REGISTER

from assay.workspace.steps.task import Command, ProjectTask, UnreadableError

_TOXS_OWN = re.compile(r"TOX_\w+|PIP_\w+|UV_\w+|VIRTUAL_ENV|VIRTUALENV_\w+")
_PYTHON = re.compile(r"(?<![^-])((py|pypy|cpython|graalpy|jython)-?(\d[\d.]*t?)?|\d\.\d+t?)(?![^-])")


class _ToxEnvironment(VirtualEnvRunner):
    """Every environment is the one that the project already has, in which the package is its source."""

    def get_package_env_types(self) -> None:
        return None

    def env_python(self) -> Path:
        return Path("python")

    def env_bin_dir(self) -> Path:
        return Path(tempfile.gettempdir(), "bin")

    def env_site_package_dir(self) -> Path:
        root: Path = self.core["tox_root"]
        return root / "src" if (root / "src").is_dir() else root

    def env_site_package_dir_plat(self) -> Path:
        return self.env_site_package_dir()

    def py_dot_ver(self) -> str:
        return "{}.{}".format(*sys.version_info)

    def py_impl(self) -> str:
        return sys.implementation.name


def _commands(environment: Any) -> Iterator[Command]:
    conf = environment.conf
    if conf["platform"] and not re.fullmatch(conf["platform"], sys.platform):
        return
    own = {str(conf[key]): tempfile.gettempdir() for key in ("env_tmp_dir", "env_log_dir", "env_dir")}

    def in_temporary(text: str) -> str:
        for place, temporary in own.items():
            text = text.replace(place, temporary)
        return text

    given = conf["set_env"]
    variables: dict[str, str] = {name: given.load(name) for name in given if not _TOXS_OWN.fullmatch(name)}
    if variables.get("PYTHONIOENCODING") == "utf-8":  # tox sets it for every project.
        del variables["PYTHONIOENCODING"]
    for command in (*conf["commands_pre"], *conf["commands"], *conf["commands_post"]):
        words = ("sh", "-c", f"! {shlex.join(command.args)}") if command.invert_exit_code else command.args
        advisory = command.ignore_exit_code or conf["ignore_outcome"]
        yield Command(tuple(words), variables, str(conf["change_dir"]), advisory).rewritten(in_temporary)


def _task(state: Any, name: str, default: bool) -> ProjectTask:
    python = found[0] if (found := _PYTHON.search(name)) else ""
    try:
        return ProjectTask(name, tuple(_commands(state.envs[name])), default, python)
    except Exception as error:  # noqa: BLE001 - tox raises many kinds.
        return ProjectTask(name, (Command(("tox", "-e", name)),), default, python, str(error))


def tasks(_program: str, arguments: Sequence[str], everything: bool) -> list[ProjectTask]:
    # A project may name the runner of a plugin, such as tox-uv's, which changes only how packages are installed.
    REGISTER.runner = lambda name: _ToxEnvironment
    os.environ["TOX_WORK_DIR"] = tempfile.gettempdir()
    split = arguments.index("--") if "--" in arguments else len(arguments)
    try:
        state = setup_state([*arguments[:split], "--hashseed=notset", *arguments[split:]])
        active = list(state.envs.iter())
        names = state.envs.iter(only_active=False) if everything else active
        return [_task(state, name, name in active) for name in names]
    except (Exception, SystemExit) as error:  # noqa: BLE001 - tox raises many kinds.
        raise UnreadableError(" ".join(str(error).split())) from None
