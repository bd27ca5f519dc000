"""A study, from its settings to its stored results."""
