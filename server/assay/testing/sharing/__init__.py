"""Taking the test map to other machines, whole or in shards.

`map_file` is the format, and `portable` takes out of a map whatever belongs to one machine. `splitting` and `merging`
are pure rules. `shards` runs one share of the tests, and `importing` puts files into the store.
"""
