"""Which code matters to a task: by the graph of who uses whom, and by the words they share (BM25)."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from assay.core.roles import is_test_file
from assay.core.text import words_in
from assay.workspace.import_index import module_name
from assay.workspace.symbol_index import Symbol, Symbols, terms_of

Scores = dict[Symbol, float]

_HOPS, _DECAY, _WIDEST = 3, 0.5, 25
_MOST_NAMESAKES = 6
"""A name that more files define, such as `get`, says nothing about which is meant."""
_MOST_FILES = 15
_MOST_BY_WORDS = 6
"""Pieces that share only words with a task. Nearly any code shares some, and would fill a prompt."""
_CALLER, _TEXT = 0.4, 0.25
_K1, _B = 1.2, 0.75
_QUOTED = re.compile(r"""(["'`])([\w.-]{3,})\1""")
_PLACEHOLDER = re.compile(r"\{[^{}]*}|%(?:\(\w+\))?[srdf]")
_SHORTEST_PHRASE = 14
_INFLECTED = re.compile(r"([a-z]{3,})(?:ing|ed)")
_FUNCTION_WORDS = terms_of(
    words_in(
        """a an and are as at be been but by can could do does for from give gives has have if in into is it its may
        must no not of on or should so than that the their then there these they this to together was were when where
        which while will with would"""
    )
).keys()
"""They are rare in code, so BM25 would take a comment that has them for a good match."""


def _definitions(symbols: Symbols, user: Symbol, name: str) -> list[Symbol]:
    def found(paths: Iterable[str]) -> list[Symbol]:
        return [piece for path in paths for piece in symbols.pieces(path) if piece.short_name == name]

    paths = symbols.definers.get(name, [])
    if here := [piece for piece in found({user.path} & set(paths)) if piece != user]:
        return [piece for piece in here if piece.name == f"{user.name.rpartition('.')[0]}.{name}"] or here
    paths = [p for p in paths if p != user.path and (not is_test_file(p) or p.endswith("conftest.py"))]
    imported = [path for path in paths if module_name(path) in symbols.files[user.path].words]
    paths = imported if len(imported) > 0 and len(paths) > 2 else paths
    return found(paths) if len(paths) <= _MOST_NAMESAKES else []


def _leads(symbols: Symbols, piece: Symbol) -> Scores:
    """What it uses. A class leads to its special methods, which no caller names."""
    leads: Scores = {}
    for name in piece.uses:
        found = _definitions(symbols, piece, name)
        leads |= dict.fromkeys(found, 1 / max(len(found), 1))
    if piece.kind == "class":
        special = (other for other in symbols.pieces(piece.path) if other.name.startswith(f"{piece.name}.__"))
        leads |= dict.fromkeys(special, 1.5)
    return leads


def _callers(symbols: Symbols, piece: Symbol) -> list[Symbol]:
    name, module = piece.short_name, module_name(piece.path)
    paths = [path for path, file in symbols.files.items() if name in file.words]
    paths.sort(key=lambda path: (path != piece.path, module not in symbols.files[path].words))
    return [other for path in paths[:_MOST_FILES] for other in symbols.pieces(path) if name in other.uses]


def by_graph(symbols: Symbols, seeds: Mapping[Symbol, float]) -> Scores:
    """Weight flows from the seeds to what they use, halving at each step, and one step to what uses them."""
    scores, frontier = defaultdict(float, seeds), dict(seeds)
    for _ in range(_HOPS):
        reached: Scores = {}
        for piece in sorted(frontier, key=lambda piece: -frontier[piece])[:_WIDEST]:
            for lead, share in _leads(symbols, piece).items():
                reached[lead] = max(reached.get(lead, 0), frontier[piece] * _DECAY * share)
        frontier = {piece: weight for piece, weight in reached.items() if weight > scores[piece]}
        scores.update(frontier)
    for seed, weight in seeds.items():
        callers = [] if is_test_file(seed.path) else _callers(symbols, seed)
        for caller in callers:
            scores[caller] = max(scores[caller], weight * _CALLER / math.sqrt(len(callers)))
    return dict(scores)


def _rarity(holders: int, total: int) -> float:
    return math.log(1 + (total - holders + 0.5) / (holders + 0.5))


def _query(symbols: Symbols, prose: str) -> dict[str, float]:
    """Its terms, each with its rarity in the whole project. A verb counts in its plain form too, as code has it."""
    terms = terms_of(words_in(prose)).keys() - _FUNCTION_WORDS
    stems = {found[1] for term in terms if (found := _INFLECTED.fullmatch(term))}
    terms |= {form for stem in stems for form in (stem, f"{stem}e", stem.removesuffix("i") + "y")}
    holders = Counter(term for file in symbols.files.values() for term in terms & file.terms)
    return {term: _rarity(count, len(symbols.files)) for term, count in holders.items()}


def _likeliest_files(symbols: Symbols, text: str) -> Mapping[str, float]:
    """Those that share the rarest words with `text`, in their code or their path. The likeliest come first."""
    words, rarity = set(words_in(text)), _query(symbols, text)
    query = rarity.keys()
    in_path = {path: query & terms_of(words_in(path)).keys() for path in symbols.files}
    shared = {path: query & file.terms | in_path[path] for path, file in symbols.files.items()}

    def promise(path: str) -> float:
        file = symbols.files[path]
        named = sum(3 / len(symbols.definers[name]) for name in words & file.defines - _FUNCTION_WORDS)
        named += sum(rarity[term] for term in in_path[path])
        rare = sum(rarity[term] for term in shared[path])
        return (named + rare / math.log(len(file.terms) + 20)) / (1 + is_test_file(path))

    promises = {path: promise(path) for path in shared if shared[path]}
    return dict(sorted(promises.items(), key=lambda item: -item[1]))


def by_text(symbols: Symbols, text: str, also: Iterable[Symbol] = ()) -> Scores:
    """BM25 over `also` and the likeliest files."""
    paths = [*_likeliest_files(symbols, text)][:_MOST_FILES]
    return _by_prose(symbols, [*also, *(piece for path in paths for piece in symbols.pieces(path))], text)


def tests_like(symbols: Symbols, text: str) -> list[Symbol]:
    """The most alike first. A test says little by itself, so the words of its whole file count too."""
    files = _likeliest_files(symbols, text)
    paths = [path for path in files if is_test_file(path)][:_MOST_FILES]
    pieces = (piece for path in paths for piece in symbols.pieces(path))
    tests = (piece for piece in pieces if piece.kind == "function" and piece.short_name.startswith("test"))
    return ordered(
        {test: score * files[test.path] for test, score in _by_prose(symbols, tests, text).items()}
    )


def named_by(symbols: Symbols, users: Sequence[Symbol], text: str) -> list[Symbol]:
    """The classes and variables that `users` name, as far as they have to do with `text`. The most alike first."""
    leads = (lead for user in users for lead, share in _leads(symbols, user).items() if share == 1)
    return ordered(_by_prose(symbols, (lead for lead in leads if lead.kind != "function"), text))


def _by_prose(symbols: Symbols, among: Iterable[Symbol], text: str) -> Scores:
    """A piece also answers to the names of its file and its folder, which often say what it is for."""
    pieces = {piece: piece.terms + terms_of(words_in(piece.path)[-3:-1]) for piece in among}
    return _scored(pieces, _query(symbols, text))


def bm25(among: Iterable[Symbol], code: str) -> Scores:
    pieces, query = {piece: piece.terms for piece in among}, terms_of(words_in(code)).keys()
    having = Counter(term for terms in pieces.values() for term in query & terms.keys())
    return _scored(pieces, {term: _rarity(count, len(pieces)) for term, count in having.items()})


def _scored(pieces: Mapping[Symbol, Counter[str]], rarity: Mapping[str, float]) -> Scores:
    """BM25, scaled so that the best has 1."""
    usual = sum(terms.total() for terms in pieces.values()) / max(len(pieces), 1)
    scores: Scores = {}
    for piece, terms in pieces.items():
        length = _K1 * (1 - _B + _B * terms.total() / usual)
        scores[piece] = sum(
            rarity[term] * terms[term] * (_K1 + 1) / (terms[term] + length)
            for term in rarity.keys() & terms.keys()
        )
    best = max(scores.values(), default=0)
    return {piece: score / best for piece, score in scores.items() if score}


def by_quotes(among: Iterable[Symbol], text: str) -> Scores:
    """For code with a message that `text` quotes, or a table with such a key. It is 1 if no other has it."""
    keys, said = {key for _, key in _QUOTED.findall(text)}, " ".join(text.split())

    def quoted(piece: Symbol) -> set[str]:
        parts = (" ".join(part.split()) for one in piece.literals for part in _PLACEHOLDER.split(one))
        phrases = {part for part in parts if len(part) >= _SHORTEST_PHRASE and " " in part and part in said}
        return phrases if piece.kind == "function" else phrases | (keys & piece.literals)

    found = {piece: quotes for piece in among if (quotes := quoted(piece))}
    holders = Counter(quote for quotes in found.values() for quote in quotes)
    return {piece: min(holders[quote] for quote in quotes) ** -0.5 for piece, quotes in found.items()}


def ordered(scores: Scores) -> list[Symbol]:
    return sorted(scores, key=lambda piece: (-scores[piece], piece.path, piece.start))


def ranked(symbols: Symbols, seeds: Mapping[Symbol, float], text: str) -> list[Symbol]:
    """Most relevant first, the seeds among them."""
    near = by_graph(symbols, seeds)
    alike = by_text(symbols, text, near)
    # Tests read much alike, and a few of them teach as much as many.
    order = ordered(
        {
            piece: near.get(piece, 0) + _TEXT * alike.get(piece, 0) / (1 + 2 * is_test_file(piece.path))
            for piece in {*near, *alike}
        }
    )
    strangers = [piece for piece in order if piece not in near]
    left_out = set(strangers[_MOST_BY_WORDS:])
    return [piece for piece in order if piece not in left_out]


def within(pieces: Sequence[Symbol], characters: int) -> list[Symbol]:
    """As many as fit, in order. One that would take over half of the room is passed over."""
    chosen: list[Symbol] = []
    left = characters
    for piece in pieces:
        if (size := len(piece.code) + len(piece.path) + len(piece.name)) <= min(left, characters / 2):
            chosen.append(piece)
            left -= size
    return chosen
