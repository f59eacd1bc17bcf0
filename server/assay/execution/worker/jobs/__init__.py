"""Shortcuts and probes that run where a suite is collected. They may reject a candidate, never accept one.

Each module has `run(collected, root, job, send)`, which is called in a throwaway process.
"""
