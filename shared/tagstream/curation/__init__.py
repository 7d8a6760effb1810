"""Keeping a site's tags tidy: looking tags and posts up, auditing old posts, and proposing merges."""
