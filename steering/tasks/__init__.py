"""The built-in guilt and word-sense tasks, and the contrast builders that they share."""
