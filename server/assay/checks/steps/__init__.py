"""The project's steps and hooks that run as written: on the head, and on the base only to tell what is new."""
