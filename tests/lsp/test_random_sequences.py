"""By whatever steps the files and the buffers were reached, what is shown settles on what a fresh server shows."""

import asyncio
import os
import random
from contextlib import suppress
from pathlib import Path

import pytest

from lsp.bench import BUGGY, FIXED, RIGHT, TESTS, at_rest, caught_up, commit, git
from mock_model import MockModel

SWAPS = {
    "shop.py": [
        ("sum(prices)", "sum(prices[1:])"),
        ("name.title()", "name.upper()"),
        ("def total", "import os\ndef total"),
        ("def label", "def caption"),
    ],
    "test_shop.py": [('"Tea"', '"TEA"'), ("def test_label", "# A label.\ndef test_label")],
}
SLOW = "import time\n\nimport shop\n\n\ndef test_slow():\n    time.sleep(5.1)\n    assert shop.label('a') == 'A'\n"
GIT = [
    ["commit", "-qam", "More"],
    ["stash"],
    ["stash", "pop"],
    ["checkout", "-q", "main"],
    ["checkout", "-q", "broken"],
    ["reset", "-q", "--hard"],
    ["reset", "-q", "--soft", "HEAD~"],
    ["mv", "shop.py", "store.py"],
    ["mv", "store.py", "shop.py"],
]
STEPS = ["type"] * 5 + ["git"] * 4 + ["write", "write", "save", "save", "accept", "undo", "close", "wait"]
SEEDS = [int(seed) for seed in os.environ.get("SEEDS", "3").split()]


def swapped(chance: random.Random, name: str, text: str) -> tuple[str, str]:
    plain, other = chance.choice(SWAPS[name])
    return (other, plain) if other in text else (plain, other) if plain in text else ("\n", "\n")


def change_the_disk(chance: random.Random, step: str, file: Path) -> None:
    if step == "git":
        git(file.parent, *chance.choice(GIT), check=False)
    elif file.exists():
        file.write_text(file.read_text().replace(*swapped(chance, file.name, file.read_text()), 1))


async def take_a_step(ide, chance: random.Random) -> None:
    step, file = chance.choice(STEPS), chance.choice(ide.folders) / chance.choice(list(SWAPS))
    if step in ("git", "write"):
        await caught_up(ide)
        change_the_disk(chance, step, file)
        ide.reload()
        return
    if not (buffer := ide.buffers.get(file.as_uri()) or (file.exists() and ide.open(file))):
        return
    if step == "type":
        buffer.replace(*swapped(chance, file.name, buffer.text))
    elif step == "save":
        await ide.save(buffer)
    elif step == "accept" and "[1:]" in buffer.text and file.exists():
        buffer.move_after("def total")
        await ide.run("fix", buffer)
    elif step == "undo" and buffer.can_undo:
        buffer.undo()
    elif step == "close":
        ide.close(buffer)
    elif step == "wait":
        await at_rest(ide)
    ide.reload()


def shown(ide, uris) -> dict | None:
    status, buffers = ide.received["assay/status"][-1], [ide.buffers[uri] for uri in uris]
    if status["state"] != "idle" or any(buffer.diagnosed_version != buffer.version for buffer in buffers):
        return None
    return {"failing": status.get("failing")} | {b.uri: (b.diagnostics, ide.marks(b)) for b in buffers}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.slow
async def test_a_random_sequence_settles_on_what_a_fresh_server_shows(launch, tmp_path, seed):
    chance, folders = random.Random(seed), [tmp_path / "quick", tmp_path / "slow"]
    for folder in folders:
        folder.mkdir()
        files = {"pyproject.toml": "", "shop.py": FIXED, "test_shop.py": TESTS}
        for name, text in (files | ({"test_slow.py": SLOW} if folder.name == "slow" else {})).items():
            (folder / name).write_text(text)
        commit(folder)
        git(folder, "checkout", "-qb", "broken")
        (folder / "shop.py").write_text(BUGGY)
        git(folder, "commit", "-qam", "Break it")
    settings = {"test_diagnostics": True, "model": "openai:mock", "max_rounds": 1, "strength": "off"}
    with MockModel(lambda _: RIGHT) as model:
        options = {"settings": settings, "extensions": ("status", "marks")}
        async with launch(*folders, environment=model.env, **options) as ide:
            for number in range(2):
                for _ in range(30):
                    await take_a_step(ide, chance)
                # A fresh editor would not open a file that is gone.
                for buffer in [b for b in ide.buffers.values() if b.text == b.saved and not b.file.exists()]:
                    ide.close(buffer)
                own_store = model.env | {"ASSAY_HOME": str(tmp_path / f"fresh-{number}")}
                async with launch(*folders, environment=own_store, **options) as fresh:
                    for buffer in ide.buffers.values():
                        fresh.open(buffer.file, text=buffer.text)
                    await at_rest(fresh)
                    expected = await fresh.until(lambda: shown(fresh, ide.buffers))
                with suppress(TimeoutError):
                    await asyncio.wait_for(ide.until(lambda: shown(ide, ide.buffers) == expected), 60)  # noqa: B023
                assert shown(ide, ide.buffers) == expected
            assert "Traceback" not in ide.connection.stderr
