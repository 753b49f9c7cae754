"""Argument checks, blocks of rows, warnings, notes and the base of results."""
