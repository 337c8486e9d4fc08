"""One reader a format. Each gives tables, and those for text give none for another format."""
