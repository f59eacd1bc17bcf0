"""Learning lessons from failures. `trials.py` has the rules, and `teacher.py` applies them to the real engine."""
