"""The tests that run as the user types.

`run` takes one snapshot to its results, and tells of each failure as it arrives. `glance` finds a first failure
ahead of that, without importing anything. `changes`, `places` and `marks` say at which lines the results belong.
"""
