"""From a post's text to its terms."""
