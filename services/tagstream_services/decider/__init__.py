"""The decider turns candidates' features into ranked suggestions, and trains on the tags that people chose."""
