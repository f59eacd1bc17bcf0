"""Asking tox, nox, make and just what they would run. These modules run in the sandbox, on Assay's own Python.

The real tool reads its own file and goes through its tasks, while each command that it starts is written down
in place of being run. So factors, includes, variables and prerequisites mean just what they mean to the tool.
"""
