"""What a save sets off: ruff's safe fixes before it, and tests and a prepared fix after it."""
