"""What a request means, from its own text and that of its file. Nothing here runs a tool."""
