"""Time and memory of the language server on a workspace, and on one ten times larger."""

import asyncio
import tempfile
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any

import psutil

from assay.ide import Ide

SIZES = (200, 2000)
FUNCTIONS = 10


def build(root: Path, modules: int) -> None:
    """Each module has a test file, and uses one of ten base modules."""
    (root / "app").mkdir(parents=True)
    (root / "tests").mkdir()
    (root / "pyproject.toml").touch()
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


async def _measure(modules: int, scratch: Path) -> dict[str, float]:
    build(scratch / "project", modules)
    settings = {
        "home": str(scratch / "home"),
        "model": "none",
        "test_diagnostics": False,
        "pyright_diagnostics": False,
    }
    seconds: list[float] = []
    async with Ide(scratch / "project", settings=settings) as ide:
        buffer = ide.open("app/part_50.py")
        for n in range(6):
            text = buffer.text.replace("(x) + 3\n", f"(x) + {3 + n} - {n}\n")
            start = perf_counter()
            report = await ide.execute("assay.verify", {"uri": buffer.uri, "text": text})
            seconds.append(perf_counter() - start)
            if report["verdict"] != "verified":
                raise SystemExit(f"A right edit was not verified: {report['message']}")
        server = next(child for child in psutil.Process().children() if "serve" in child.cmdline())
        tree = sum(process.memory_full_info().pss for process in (server, *server.children(recursive=True)))
        return {
            "first": seconds[0],
            "warm": median(seconds[1:]),
            "server": server.memory_info().rss,
            "tree": tree,
        }


async def measure() -> dict[str, Any]:
    results: dict[str, Any] = {}
    for modules in SIZES:
        with tempfile.TemporaryDirectory() as scratch:
            results[str(modules)] = await _measure(modules, Path(scratch))
    return results


def table(results: dict[str, Any]) -> str:
    rows = [
        "| Files | Tests | First acceptance | Warm acceptance | Server (RSS) | Process tree (PSS) |",
        "|--:|--:|--:|--:|--:|--:|",
    ]
    for modules, found in results.items():
        size = f"{int(modules) * 2:,} | {int(modules) * FUNCTIONS:,}"
        memory = f"{found['server'] / 1e6:.0f} MB | {found['tree'] / 1e6:.0f} MB"
        rows.append(f"| {size} | {found['first']:.1f} s | {found['warm']:.2f} s | {memory} |")
    return "\n".join(rows)


if __name__ == "__main__":
    print(table(asyncio.run(measure())))
