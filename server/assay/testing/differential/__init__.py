"""Differential testing: two versions of a function, run side by side on many inputs."""
