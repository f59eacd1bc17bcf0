"""The test map: what each test used when it last ran, and so which stored results still hold.

`records` has the data, `store` keeps it, and `inputs` reads the present value of whatever a test can use. `impact`,
`selection` and `shared_state` are pure rules over those. `update` makes the next map out of a run.
docs/dev/selection.md explains the whole, with an example.
"""
