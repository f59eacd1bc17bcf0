"""The kinds of task that an eval can run. `catalogue.py` lists them."""
