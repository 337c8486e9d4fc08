"""From finished runs to a result."""
