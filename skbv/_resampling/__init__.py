"""Splitters and plans, which only draw row indices."""
