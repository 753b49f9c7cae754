"""Training rows and evaluated rows: checked once, then selected by position."""
