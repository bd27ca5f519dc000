"""A study from settings to stored results, and the uses of its selector."""
