"""Which families, and how many peaks."""
