"""A curator's verdicts on the findings of audits."""

REVIEWS = "reviews"  # a table of the site, by post id
