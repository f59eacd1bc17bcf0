"""One side of a comparison between versions of a function.

`gather` finds inputs, `replay` says what a version does with them, and `timing` how long it takes.
"""
