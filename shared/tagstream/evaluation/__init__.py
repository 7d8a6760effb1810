"""How good the suggestions were, on posts that were scored before they were learned."""
