"""Getting an edit into the editor, or keeping it until the user has reviewed it."""
