"""Talking to the editor: what it can do, its settings, and the messages, questions and progress that it shows."""
