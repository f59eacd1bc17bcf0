"""Names under which Python, its standard library and the test runners only keep notes, and no test's leftovers."""

from ..frameworks.pydantic_state import COMPILED_ATTRIBUTES

BOOKKEEPING = frozenset(
    {
        *COMPILED_ATTRIBUTES,
        *("__warningregistry__", "__slotnames__", "__annotations__", "__annotations_cache__", "__builtins__"),
        *("__spec__", "__loader__", "_abc_impl", "_value2member_map_"),
        *("__assay_calls__", "__assay_lines__", "__assay_statement__", "@py_builtins", "@pytest_ar"),
        *("pytestmark", "_classSetupFailed", "_class_cleanups", "tearDown_exceptions"),
    }
)
"""In any namespace."""

STANDARD_NOTES = frozenset(
    {"_", "last_type", "last_value", "last_traceback", "last_exc", "stdin", "stdout", "stderr"}
)
"""In a namespace of the standard library."""

SELF_KEEPING = frozenset(
    {
        *("linecache", "re", "sre_compile", "sre_parse", "importlib", "_frozen_importlib"),
        *("_frozen_importlib_external", "zipimport", "encodings", "typing", "abc", "_abc", "tempfile"),
        *("threading", "_thread", "inspect", "sysconfig", "platform", "_strptime", "subprocess"),
        *("concurrent", "multiprocessing", "unittest", "doctest", "ctypes", "weakref", "pathlib"),
        *("posixpath", "ntpath", "pkgutil", "__future__", "__main__", "__mp_main__", "sitecustomize"),
    }
)
"""Modules of the standard library whose own variables only remember what they would work out again."""
