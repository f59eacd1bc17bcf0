"""Results become one summary, and the summary becomes the tables that the terminal and the page both show."""
