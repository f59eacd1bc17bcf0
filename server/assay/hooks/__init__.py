"""Stop hooks for coding agents: a turn that broke something is sent back with the failure."""
