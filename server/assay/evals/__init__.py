"""Measuring the real engine on tasks, under settings that are compared. docs/dev/evals.md is the manual."""
