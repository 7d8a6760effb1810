"""Measures the suggestions on posts that were scored before they were learned (progressive validation)."""
