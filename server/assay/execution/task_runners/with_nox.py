"""The commands that each session of a noxfile starts, with no environment made."""

# nox has no typed way to be asked.
# pyright: reportPrivateUsage=false
import inspect
import os
import sys
import tempfile
import traceback
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import nox.command
from nox import _options
from nox import tasks as stages
from nox.manifest import Manifest
from nox.sessions import Session, _SessionSkip
from nox.virtualenv import PassthroughEnv

from assay.workspace.steps.names import is_wanted, naming_of
from assay.workspace.steps.purpose import starts_a_tool
from assay.workspace.steps.task import Command, ProjectTask, UnreadableError


class _NoxEnvironment(PassthroughEnv):
    location = tempfile.gettempdir()

    @property
    def bin(self) -> str:
        return os.path.join(self.location, "bin")


def _install_nothing(*_: object, **__: object) -> None:
    pass


def _described(error: BaseException) -> str:
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if "noxfile" in frame.filename]
    return (f"line {frames[-1].lineno}: " if frames else "") + f"{type(error).__name__}: {error}"


def _may_check(runner: Any, default: bool) -> bool:
    """Asking a session runs its own Python, so one that may publish or serve is asked only on good grounds."""
    if not default and naming_of(runner.name) in ("other", "endless"):
        return False
    try:
        return starts_a_tool(inspect.getsource(inspect.unwrap(runner.func.func)))
    except (OSError, TypeError):
        return False


def _task(runner: Any, default: bool, environment: Mapping[str, str]) -> ProjectTask:
    name: str = runner.friendly_name
    python = runner.func.python if isinstance(runner.func.python, str) and runner.multi else ""
    commands: list[Command] = []

    def write_down(
        words: Sequence[object],
        *,
        env: Mapping[str, str | None],
        success_codes: Iterable[int] | None,
        **how: Any,
    ) -> str | bool:
        variables = {key: value for key, value in env.items() if value not in (None, environment.get(key))}
        # With 5 among them, a session only allows that pytest finds no tests.
        advisory = 1 in (success_codes or ())
        commands.append(
            Command(tuple(map(str, words)), {k: str(v) for k, v in variables.items()}, os.getcwd(), advisory)
        )
        return "" if how.get("silent") else True

    if not (is_wanted(runner.name, default) or _may_check(runner, default)):
        return ProjectTask(name, (), default, python)
    nox.command.run = write_down
    runner.venv = _NoxEnvironment()
    os.chdir(runner.start_dir)
    try:
        runner.func(Session(runner))
    except _SessionSkip:
        pass
    except (Exception, SystemExit) as error:  # noqa: BLE001 - A session may raise anything.
        return ProjectTask(name, (Command(("nox", "-s", name)),), default, python, _described(error))
    finally:
        os.environ.clear()
        os.environ.update(environment)
    return ProjectTask(name, tuple(commands), default, python)


def tasks(_program: str, arguments: Sequence[str], everything: bool) -> list[ProjectTask]:
    sys.argv = ["nox", "--non-interactive", f"--envdir={tempfile.gettempdir()}", *arguments]
    for name in ("install", "conda_install", "run_install", "run_always"):
        setattr(Session, name, _install_nothing)
    environment = dict(os.environ)
    try:
        config = _options.options.parse_args()
        module = stages._load_and_exec_nox_module(config)
        stages.merge_noxfile_options(module, config)
        os.chdir(os.path.dirname(os.path.abspath(config.noxfile)))
        config.noxfile = os.path.abspath(os.path.basename(config.noxfile))
        manifest = stages.filter_manifest(stages.discover_manifest(module, config), config)
    except (Exception, SystemExit) as error:  # noqa: BLE001 - A noxfile may raise anything.
        raise UnreadableError(_described(error)) from None
    if not isinstance(manifest, Manifest):
        raise UnreadableError("nox finds no such session")
    # A session may call for others as it runs, and the manifest then yields those too.
    found = [_task(runner, True, environment) for runner in manifest]
    others = (runner for runner, _ in manifest.list_all_sessions() if everything)
    return found + [
        _task(r, False, environment) for r in others if r.friendly_name not in {t.name for t in found}
    ]
