"""The user's model: its components, its seeds, its fits and its responses."""
