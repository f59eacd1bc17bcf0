"""The one facade that every front end calls. Its requests and replies are plain data."""
