"""What a request's words allow. They decide whether tests may change, and the model never does.

Leave to change the tests must be plain, since an edit with that leave can make a failing test pass by rewriting it.
So the prompt is cut into clauses, and only a clause that *begins* with an order or a permission counts, as in "Tax is
a quarter. Update the tests." The same words anywhere else, as in "Under no circumstances change the tests" or "Fix it
without having to change the tests", are taken as a prohibition, whatever surrounds them. A prohibition always wins.
"""

import re
from collections.abc import Iterator

from assay.core.task import Task

_START = r"(?i)\A\W*(?:please,?\s+)?"
_RENAME = re.compile(rf"{_START}(?:rename|move)\b")
_NEW_BEHAVIOUR = re.compile(
    r"(?i)\bfrom now on\b|\b(?:should|must) (?:now|no longer)\b|\b(?:intended|deliberate|breaking) change\b"
    r"|\bchange (?:of|the) (?:behaviou?r|default)"
)
_ORDER_TO_CHANGE = re.compile(rf"{_START}(?:change|switch|make|stop|drop|remove|replace|deprecate|add)\b")
_ABOUT_FAILURES = re.compile(
    r"(?i)\b(?:failing|broken|red) tests?\b|\btests? (?:(?:is|are) )?(?:fail|pass)|\btest_\w+"
)
_FILLER = re.compile(
    r"a|an|the|it|its|it's|this|that|here|my|me|you|can|could|please|pls|just|and|for|is|be|to|now|again|thanks"
    r"|code|function|method|file|thing|something|stuff|somehow|bugs?|issues?|problems?|todo|fixme"
    r"|fix|repair|help|make|do|write|implement|generate|finish|complete|improve"
    r"|better|good|nicer?|properly|works?|working|broken|wrong|not|doesn't|isn't|does"
)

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
_PROHIBITION = re.compile(
    rf"{_TOUCH}{_WHOSE}\s{_TESTS}|\b{_TESTS} (?:\w+ ){{1,3}}(?:change|changed|updated)\b"
    rf"|\b(?:{_NEGATION}.*{_TOUCH}|leave|keep)(?:\s\w+){{0,4}}\s{_TESTS}"
)
"""Talk of changing or keeping the tests. It is a prohibition in any clause that is not a permission."""
_RESTRAINT = re.compile(
    rf"\b{_NEGATION}|\b(?:leave|keep|stays?|remains?|untouched|unchanged|intact|off|forbidden|frozen|read.only|only)\b"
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


def asks_to_rename(task: Task) -> bool:
    remark = task.earlier.remark if task.earlier else ""
    return bool(_RENAME.search(task.prompt) or _RENAME.search(remark))


def asks_for_new_behaviour(task: Task) -> bool:
    """As opposed to reporting a fault. On one function, "make it return 0" is how people ask for a plain fix."""
    if task.action == "generate" and task.anywhere:
        return True
    ordered = task.suspects and _ORDER_TO_CHANGE.search(task.prompt) and not speaks_of_failures(task.prompt)
    return task.action != "refine" and bool(ordered or _NEW_BEHAVIOUR.search(task.prompt))


def speaks_of_failures(prompt: str) -> bool:
    return bool(_ABOUT_FAILURES.search(prompt))


def is_vague(task: Task) -> bool:
    """Whether its prompt has nothing but words that any request might have. One other word makes it real."""
    words = re.findall(r"[\w']+|[^\w\s.,:!?…]", task.prompt.lower().replace("’", "'"))
    # To name the function that is to be fixed adds nothing. To name one that is yet to be written says what it does.
    own = re.findall(r"\w+", str(task.target).lower()) if task.action == "fix" and task.targets else []
    return bool(task.prompt) and all(_FILLER.fullmatch(word) or word in own for word in words)


def lets_tests_change(task: Task, failing: bool) -> bool:
    """Asking for new behaviour lets tests change, unless some are `failing` and so say what is wanted."""
    clauses = list(_clauses(task.prompt))
    permissions = [clause for clause in clauses if _permits_changing_tests(clause)]
    others = [clause for clause in clauses if clause not in permissions]
    if any(_PROHIBITION.search(clause) for clause in others):
        return False
    if permissions:
        return True
    # Leave that is only implied gives way to any sign of restraint, such as "the tests must stay as they are".
    if any(re.search(rf"\b{_TESTS}", clause) and _RESTRAINT.search(clause) for clause in others):
        return False
    return asks_to_rename(task) or (asks_for_new_behaviour(task) and not failing)


def _clauses(prompt: str) -> Iterator[str]:
    text = prompt.lower().replace("’", "'").strip()
    # Each item under a heading such as "Do not:" is forbidden, though by itself it reads as an order.
    text = _NEGATIVE_LIST.sub(lambda found: re.sub(r"\n\s*\S+ ", ". never ", found[0]), text)
    for sentence in _SENTENCE_END.split(text):
        yield from _CLAUSE_START.split(sentence)


def _permits_changing_tests(clause: str) -> bool:
    if clause.endswith("?") and not re.search(r"\b(?:can|could|would) you\b", clause):
        return False
    # In "make it return 0 and update the tests", the order begins after the "and". It does not count if a negation
    # before it may govern it too, as in "do not cheat and change the tests".
    for start in [0, *(joint.end() for joint in _JOINED.finditer(clause))]:
        if _FORBIDDING.search(clause[:start]):
            return False
        if permission := _PERMISSION.match(clause, start):
            # What follows may take it back, as in "change the tests only if I say so". A reason for it does not.
            rest = _REASON.split(clause[permission.end() :], maxsplit=1)[0]
            return not _RESTRAINT.search(rest)
    return False
