"""Running tests on Dask workers.

`shipment` says what a worker is given, and `host` is what runs there. `crew`
hands jobs out, and takes a result only if `doubts` finds that this machine would have given the same. Whatever goes
wrong, the job is run here instead, so a cluster changes the time that a verdict takes and nothing else.
"""
