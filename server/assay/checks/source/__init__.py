"""Checks that read the changed files, and run no tool."""
