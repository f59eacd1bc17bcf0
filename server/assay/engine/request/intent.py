"""What a request's words allow. They decide whether tests may change, and the model never does."""

import re

from assay.core.task import Task

_START = r"(?i)\A\W*(?:please,?\s+)?"
_RENAME = re.compile(rf"{_START}(?:rename|move)\b")
_UPDATE_TESTS = re.compile(
    r"(?i)\b(?:update|adjust|adapt|amend|change|rewrite)"
    r"(?:\s(?:the|its|their|any|all|existing|affected|old|and|code|callers|docs|documentation|changelog),?){0,6}"
    r"\s(?:tests?|expectations?)\b|\btests? (?:may|can|should|must|needs? to) (?:change|be (?:changed|updated))"
)
_KEEP_TESTS = re.compile(
    r"(?i)(?:\b(?:not|never|without|no need to)|n['’]t)\s(?:\w+\s)?(?:chang|touch|edit|updat|modif|adjust|rewrit)\w*"
    r"(?:\s\w+){0,4}\s(?:tests?|expectations?)\b|\b(?:leave|keep)(?:\s\w+){0,2}\stests?\b"
)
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


def _words(task: Task) -> list[str]:
    return [task.prompt, *([task.earlier.remark] if task.earlier else [])]


def asks_to_rename(task: Task) -> bool:
    return any(map(_RENAME.search, _words(task)))


def asks_for_new_behaviour(task: Task) -> bool:
    """As opposed to reporting a fault. On one function, "make it return 0" is how people ask for a plain fix."""
    if task.action == "generate" and task.anywhere:
        return True
    ordered = task.suspects and _ORDER_TO_CHANGE.search(task.prompt) and not speaks_of_failures(task.prompt)
    return task.action != "refine" and bool(ordered or _NEW_BEHAVIOUR.search(task.prompt))


def lets_tests_change(task: Task, failing: bool) -> bool:
    """Where tests are `failing`, only a rename or leave in so many words will do."""
    if _KEEP_TESTS.search(task.prompt):
        return False
    plainly = asks_to_rename(task) or _UPDATE_TESTS.search(task.prompt)
    return bool(plainly or (asks_for_new_behaviour(task) and not failing))


def speaks_of_failures(prompt: str) -> bool:
    return bool(_ABOUT_FAILURES.search(prompt))


def is_vague(task: Task) -> bool:
    """Whether its prompt has nothing but words that any request might have. One other word makes it real."""
    words = re.findall(r"[\w']+|[^\w\s.,:!?…]", task.prompt.lower().replace("’", "'"))
    # To name a function that is yet to be written is to say what it does.
    own = re.findall(r"\w+", str(task.target).lower()) if task.action == "fix" and task.targets else []
    return bool(task.prompt) and all(_FILLER.fullmatch(word) or word in own for word in words)
