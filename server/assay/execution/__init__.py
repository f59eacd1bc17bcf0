"""Running the code of a project, in a private view of it."""
