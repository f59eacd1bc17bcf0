"""Writing prompts: what a model is shown of the task and the repository."""
