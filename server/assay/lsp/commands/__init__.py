"""One module for each `assay.*` command. `handlers/execute_command.py` has the table of them."""
