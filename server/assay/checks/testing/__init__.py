"""Checks that run the project's tests or code, or that judge what those runs showed."""
