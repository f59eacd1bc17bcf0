"""Recording what each test, fixture and top-level statement uses, and which watched lines run.

`recorder` is the centre. Calls reach it from `monitoring` on Python 3.12 and later, and from `probes` before that.
Files, variables and programs reach it from `inputs` and `inotify`. docs/dev/selection.md lists the entries.
"""
