"""One side of a comparison between two versions of a function.

`gather` finds inputs, `replay` says what one version does with them, `reach` which statements they run, and `timing`
how long it takes.
"""
