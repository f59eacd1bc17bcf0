"""Questions for the user, where no edit could be known to be right."""
