"""Turns a post's text into terms: splits it into words, tags their parts of speech, and stems them."""
