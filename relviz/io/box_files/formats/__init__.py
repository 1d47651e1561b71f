"""One reader for each format. Each gives entries, and raises a ValueError for a value that it cannot read."""
