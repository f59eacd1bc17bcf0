"""Finding the state that tests leave behind, in the project's objects, in any library's, and in files.

`heap` remembers what every long-lived object holds, and finds what has changed. `fingerprint` reduces a value to a
digest that another process can compare. `leftovers` decides when to look, and names what it finds.
"""
