"""Python source as text and trees: symbols, statement diffs, edits and mutation. Everything here is pure."""
