"""What is shown as the user types: squiggles, failing tests, marks, and the fixes that are ready for them."""
