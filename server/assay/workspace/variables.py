"""Which values of the environment are private: all but those that are plainly harmless.

A name says too little. A webhook's address or a provider's key may be called anything.
"""

import os
import re

from assay.core.secrets import is_withheld

_OF_THE_TERMINAL = re.compile(
    r"(ASSAY|PYTEST|LC|XDG)_\w+|LANG(UAGE)?|TZ|(COLOR)?TERM|TERM_PROGRAM|LS_COLORS|PS[0-4]"
    r"|USER(NAME)?|LOGNAME|EDITOR|VISUAL|PAGER|(OLD)?PWD|PYTHON(PATH|WARNINGS|IOENCODING)"
)
_SWITCH_OR_NUMBER = re.compile(r"(?i)true|false|yes|no|on|off|none|-?\d{1,5}(\.\d{1,3}){0,2}")


def _names_places(value: str) -> bool:
    """As PATH does, where some of the folders may be missing."""
    places = [place for place in value.split(os.pathsep) if place]
    return all(map(os.path.isabs, places)) and any(map(os.path.exists, places))


def is_harmless(name: str, value: str) -> bool:
    if is_withheld(name, value):
        return False
    return bool(_OF_THE_TERMINAL.fullmatch(name) or _SWITCH_OR_NUMBER.fullmatch(value)) or _names_places(
        value
    )


def private_variables() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if value and not is_harmless(name, value)}
