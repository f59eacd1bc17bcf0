"""From one problem to the best edit that the proposers can find for it."""
