"""What a request's words ask for: a rename, new behaviour, the cure of failing tests, or nothing in particular."""

import re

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
