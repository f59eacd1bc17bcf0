"""What is wrong before any edit: the baseline, and the problem and goal that follow from it."""
