"""What each choice of a recent question means, since an answer comes back as that choice's words. It is a cache."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from pydantic import TypeAdapter

from assay.core.question import Answers, Choice, Question
from assay.core.settings import Settings
from assay.core.snapshot import digest_of
from assay.workspace.folders import cache_folder


def _file(settings: Settings, root: Path, words: str) -> Path:
    return cache_folder(settings) / "answers-1" / digest_of(f"{root}\n{words}")


def remember_question(settings: Settings, root: Path, question: Question, shown: Sequence[str]) -> None:
    """`shown` has the words of each choice as the user sees them, with any secret hidden."""
    for words, answers in zip(shown, question.offers.values(), strict=True):
        if answers != (Choice(words),):
            with suppress(OSError):
                (file := _file(settings, root, words)).parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(TypeAdapter(Answers).dump_json(answers))


def read_answer(settings: Settings, root: Path, words: str | None) -> Answers:
    """Words that were never offered mean only what they say."""
    if not words:
        return ()
    with suppress(OSError, ValueError):
        data = _file(settings, root, words).read_bytes()
        return TypeAdapter[Answers](Answers).validate_json(data)
    return (Choice(words),)
