"""Choosing a model, and talking to it. Importing this loads neither the Agents SDK nor a model."""
