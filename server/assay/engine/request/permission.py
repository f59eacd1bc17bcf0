"""Whether a request lets existing tests change. Its words decide that, and the model never does.

An edit with that leave can make a failing test pass by rewriting it. So wherever the words *may* forbid it, they do.

Leave is *plain* in a clause that begins with an order or a permission, as in "Tax is a quarter. Update the tests." The
same words anywhere else, as in "Under no circumstances change the tests", forbid it. So does any restraint on some of
the tests, since it cannot be told which.

Leave is *implied* by a rename or a request for new behaviour. It lapses if the request speaks of the existing tests in
any way, limits what may be edited, or has a sentence that is not English.
"""

import re
from collections.abc import Iterator

from assay.core.task import Task, is_about_tests
from assay.engine.request.intent import asks_for_new_behaviour, asks_to_rename

# The patterns below are matched against lower-case text.
_TESTS = r"(?:tests?|expectations?)\b"
_CHANGE = r"(?:update|adjust|adapt|amend|change|rewrite)"
_WHOSE = r"(?:\s(?:the|its|their|any|all|existing|affected|old|and|code|callers|docs|documentation|changelog),?){0,6}"
_POLITELY = (
    r"(?:(?:please|also|just|now|do|feel free to|go ahead and|be sure to|make sure to|remember to|don't forget to"
    r"|(?:can|could|would) you|(?:you|we)(?:'ll| will)? (?:may|can|should|must|need to|have to|are allowed to)"
    r"|it(?:'s| is) (?:ok|okay|fine) to),?\s)*"
)
_PERMISSION = re.compile(
    rf"\W*{_POLITELY}{_CHANGE}{_WHOSE}\s{_TESTS}"
    r"|\W*(?:(?:the|its|their|any|existing|affected|old)\s)*tests? (?:may|can|should|must|needs? to) "
    r"(?:change|be (?:changed|updated))"
)
_NEGATION = (
    r"(?:no|not|never|none|nothing|neither|nor|cannot|dont|without|avoid|refrain|instead|rather|\w+n't)\b"
)
_TOUCH = r"\b(?:chang|touch|edit|updat|modif|adjust|adapt|amend|alter|rewrit|weaken)\w*"
_KEPT = r"(?:stays?|remains?|untouched|unchanged|unmodified|intact|alone|as.is|off|forbidden|frozen|locked|read.only)\b"
_RESTRAINT = re.compile(
    rf"\b(?:{_NEGATION}|{_KEPT}|(?:leave|keep|preserve|only|except|apart from|other than)\b)"
)
_ANY_TESTS = (
    r"(?<![a-z])(?:(?:doc|unit|py|conf)?test(?!imon)|spec(?:s|\b)|assert|expectation|expected (?:value|output|result)"
    r"|suite|fixture|golden|snapshot)"
)
"""The tests under any name, or a part of them. It also finds them in a path or an identifier."""
_MENTION = re.compile(_ANY_TESTS)
_TALK_OF_CHANGING = re.compile(
    rf"{_TOUCH}{_WHOSE}\s{_TESTS}|\b{_TESTS} (?:\w+ ){{1,3}}(?:change|changed|updated)\b"
)
_PROHIBITION = re.compile(
    rf"\b(?:{_NEGATION}.*{_TOUCH}|leave|keep)(?:\s\w+){{0,4}}\s{_ANY_TESTS}"
    rf"|{_ANY_TESTS}\S* (?:\w+ ){{0,3}}(?:{_KEPT}|{_NEGATION} (?:be )?{_TOUCH})"
)
_ASKS_FOR_A_TEST = re.compile(
    r"\b(?:add|write|include|with|and) (?:(?:a|an|some|new|unit|regression|its) )+tests?\b"
    r"|\b(?:add|write|include|with) tests\b|\A\W*no tests? (?:covers?|runs?|checks?)\b"
)
"""The one way to speak of tests that says nothing of those that exist."""
_LIMITS_THE_EDIT = re.compile(
    rf"\b(?:only|just) {_TOUCH}|{_TOUCH}(?: \S+){{0,3}} (?:only|nothing)\b|\b{_NEGATION}(?: \w+){{0,2}} {_TOUCH}"
    r"|\b(?:nothing|anything|everything) (?:else|outside|but)\b|\b(?:no|any|every|all) other (?:files?|code|changes?)\b"
    r"|\b(?:code|source|implementation|file|module|\S+\.py|\S+/) (?:only|alone)\b"
    r"|\b(?:confine|restrict|limit)\w* (?:\w+ ){0,2}(?:changes?|edits?|yourself)\b|\bstay (?:in|inside|within|out)\b"
)
"""As in "only touch shop.py" or "change nothing else", which forbid it without naming the tests."""
_LAST_LATIN = 0x24F
_QUOTED = re.compile(r"(?s)```.*?```|`[^`]*`|\"[^\"\n]*\"")
_ENGLISH = re.compile(
    r"\b(?:the|an|of|to|is|are|be|and|or|for|with|from|by|at|it|its|this|that|when|if|not|should|must|now|each|all"
    r"|add|make|use|change|rename|move|remove|drop|stop|return|accept|allow|offer|support)\b"
)
_FORBIDDING = re.compile(
    r"^\W*no\b|\b(?:never|cannot|dont|nor|avoid|refrain|forbid\w*|no (?:circumstances?|account|case|way|means))\b"
    r"|(?<!does )\bnot\b|(?<!does)n't\b|\b(?:without|instead of|rather than) \w+ing\b"
)
"""A negation that may govern a later verb. "When there is no data" and "it doesn't round" only describe the code."""
_NEGATIVE_LIST = re.compile(rf"(?m)^.*\b{_NEGATION}.*:[ \t]*(?:\n\s*(?:[-*]|\d+[.)]) .*)+")
_SENTENCE_END = re.compile(r"[.!;](?:\s|$)|(?<=\?)\s|\n\s*\n|\s[-*–—]+\s")
_CLAUSE_START = re.compile(r",? (?:but|so|then|and then) |, and ")
_JOINED = re.compile(r"(?:,|:|\n| and) *")
_REASON = re.compile(r"\b(?:so|because|since|that|which|to|where)\b")


def lets_tests_change(task: Task, failing: bool) -> bool:
    """Asking for new behaviour lets tests change, unless some are `failing` and so say what is wanted."""
    if is_about_tests(task.targets):
        return not forbids_changing_tests(task.prompt)
    clauses = list(_clauses(task.prompt))
    others = [_without_permission(clause) for clause in clauses]
    about_tests = [clause for clause in others if _MENTION.search(_ASKS_FOR_A_TEST.sub("", clause))]
    if others != clauses:
        return not any(
            _TALK_OF_CHANGING.search(clause) or _RESTRAINT.search(clause) for clause in about_tests
        )
    if about_tests or any(map(_LIMITS_THE_EDIT.search, clauses)) or not _is_english(task.prompt):
        return False
    return asks_to_rename(task) or (asks_for_new_behaviour(task) and not failing)


def forbids_changing_tests(prompt: str) -> bool:
    """In so many words. It takes that much to overrule a user who made a test the target."""
    return any(_PROHIBITION.search(_without_permission(clause)) for clause in _clauses(prompt))


def _clauses(prompt: str) -> Iterator[str]:
    text = prompt.lower().replace("’", "'").strip()
    # Each item under a heading such as "Do not:" is forbidden, though by itself it reads as an order.
    text = _NEGATIVE_LIST.sub(lambda found: re.sub(r"\n\s*\S+ ", ". never ", found[0]), text)
    for sentence in _SENTENCE_END.split(text):
        yield from _CLAUSE_START.split(sentence)


def _without_permission(clause: str) -> str:
    """The clause without its order or permission to change the tests, if it has a plain one."""
    if clause.endswith("?") and not re.search(r"\b(?:can|could|would) you\b", clause):
        return clause
    # In "make it return 0 and update the tests", the order begins after the "and". It does not count if a negation
    # before it may govern it too, as in "do not cheat and change the tests".
    for start in [0, *(joint.end() for joint in _JOINED.finditer(clause))]:
        if _FORBIDDING.search(clause[:start]):
            return clause
        if permission := _PERMISSION.match(clause, start):
            before, after = clause[:start], clause[permission.end() :]
            # What follows may take it back, as in "change the tests only if I say so". A reason for it does not.
            return clause if _RESTRAINT.search(_REASON.split(after, maxsplit=1)[0]) else before + after
    return clause


def _is_english(prompt: str) -> bool:
    """Quoted text, code and a sentence of up to three words are too little to tell by, unless by their letters."""
    for sentence in _SENTENCE_END.split(_QUOTED.sub("", prompt.lower())):
        words = [word for word in sentence.replace(",", " ").split() if word.isalpha()]
        if any(letter.isalpha() and ord(letter) > _LAST_LATIN for letter in sentence):
            return False
        if len(words) > 3 and not _ENGLISH.search(sentence):
            return False
    return True
