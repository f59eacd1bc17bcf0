"""One module for each thing that a user can ask for. Each entry point takes a session."""
