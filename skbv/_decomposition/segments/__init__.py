"""The terms within subsets of the rows, and the search for high-error subsets."""
