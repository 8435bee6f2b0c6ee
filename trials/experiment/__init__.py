"""One cell from its files to its result, and an export from a post to its prediction."""
