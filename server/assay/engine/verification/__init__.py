"""The engine's calls to the verifier. Every route to a verdict ends in `projects.verify_change`."""
