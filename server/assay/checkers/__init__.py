"""Linters, formatters and type checkers, and which of them a project uses."""
