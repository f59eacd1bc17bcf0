"""Judging a change against a goal. A check is a module with one coroutine, `run`, and a line in `verify`."""
