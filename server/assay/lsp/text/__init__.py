"""The text that the editor holds: documents, notebooks, and positions in them."""
