"""Checks by static analysis: the linters, the formatter, the type checkers and the measure of quality."""
