"""Users' files, read as rows, pairs and items."""
