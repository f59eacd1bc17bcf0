"""Tests run the candidate, never the original, however the project is installed."""

import json
import sys
import venv
from pathlib import Path

import pytest

from project_python import packages_folder
from projects import write
from runs import not_passed

PROJECT = """
    -- lib/shop/__init__.py --
    def price():
        return 3
    -- tests/test_shop.py --
    import subprocess, sys
    import neighbour
    from shop import price

    def test_here():
        assert price() == neighbour.PRICE

    def test_console_script(tmp_path):
        assert subprocess.check_output(["shop"], cwd=tmp_path) == b"3\\n"

    def test_bare_environment(tmp_path):
        subprocess.run([sys.executable, "-c", "import shop; shop.price()"], cwd=tmp_path, env={}, check=True)

    def test_own_path_comes_first(tmp_path):
        code = "import shop, sys; assert shop.price() and sys.path[1] == sys.argv[1]"
        subprocess.run([sys.executable, "-c", code, tmp_path], env={"PYTHONPATH": str(tmp_path)}, check=True)
    """
FINDER = """
import os, sys
from importlib.util import spec_from_file_location

class Finder:
    @staticmethod
    def find_spec(name, path=None, target=None):
        file = {mapping!r}.get(name)
        return spec_from_file_location(name, file) if file and os.path.exists(file) else None

sys.meta_path.append(Finder)
"""


def install(root, seen_as, kind, neighbour):
    """As installers do it. tests/real holds the same test with setuptools and hatch themselves."""
    venv.create(root / ".venv", symlinks=True)
    packages = next(root.glob(".venv/lib/*/site-packages"))
    (packages / "runner.pth").write_text(str(packages_folder()))
    mapping = {"neighbour": str(neighbour / "neighbour.py")}
    if kind == "finder":
        mapping["shop"] = str(seen_as / "lib/shop/__init__.py")
    else:
        (packages / "shop.pth").write_text(str(seen_as / "lib"))
    (packages / "finder.py").write_text(FINDER.format(mapping=mapping))
    (packages / "finder.pth").write_text("import finder")
    for name, folder in {"shop": seen_as, "neighbour": neighbour}.items():
        origin = json.dumps({"url": folder.as_uri(), "dir_info": {"editable": True}})
        write(packages, f"-- {name}-1.dist-info/direct_url.json --\n{origin}")
    script = Path(root, ".venv/bin/shop")
    script.write_text(f"#!/bin/sh\nexec '{root}/.venv/bin/python' -c 'import shop; print(shop.price())'\n")
    script.chmod(0o755)


@pytest.mark.parametrize("kind", ["path", "finder", "path through a link"])
@pytest.mark.sample(3)
async def test_a_candidate_that_only_raises_fails(each_level, home, kind):
    root = seen_as = write(each_level.root, PROJECT)
    if kind.endswith("link"):
        seen_as = home / "shortcut"
        seen_as.symlink_to(root)
    install(root, seen_as, kind, write(home / "neighbour", "-- neighbour.py --\nPRICE = 3\n"))
    path = "lib/shop/__init__.py"
    results = await each_level.run(watch=[path])
    assert not_passed(results) == {}
    assert [test.executed for test in results.values()] == [{path: {2}}] * 4
    results = await each_level.run({path: "def price():\n    raise ValueError\n"})
    assert [test.status for test in results.values()] == ["failed"] * 4


@pytest.mark.sample(1)
async def test_an_interpreter_behind_a_link_in_the_home_folder_works(each_level, home):
    """As uv keeps them: a folder for the minor version that leads to the one for the patch."""
    managed = home / ".local/share/uv/python/cpython-3"
    managed.parent.mkdir(parents=True)
    managed.symlink_to(sys.base_prefix)
    environment = write(
        each_level.root / ".venv", f"-- pyvenv.cfg --\nhome = {managed}/bin\n-- bin/activate --\n"
    )
    (environment / "bin/python").symlink_to(managed / "bin" / "python{}.{}".format(*sys.version_info))
    write(each_level.root, "-- test_it.py --\ndef test_it():\n    import json, zlib\n")
    assert not_passed(await each_level.run()) == {}
