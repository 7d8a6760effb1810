"""The scorer proposes candidate tags for each post, and computes their features."""
