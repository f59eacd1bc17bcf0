"""Static checkers, such as ruff and pyright, and which of them a project uses."""
