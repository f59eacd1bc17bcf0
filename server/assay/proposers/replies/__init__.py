"""From a model's reply to new file texts. Everything here is a pure function."""
