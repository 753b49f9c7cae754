"""Displays of results. Only drawing imports matplotlib."""
