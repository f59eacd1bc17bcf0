"""The steps by which a project tests and lints itself, and how each of them will run.

A *task* is a tox environment, a make target or the like: a name and a list of commands. `expansion` turns
those commands into plain ones, `kinds` says what each does, and `plan` decides who runs it. A command that
is not understood in every word is never changed or dropped. It runs as written.
"""
