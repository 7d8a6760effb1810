"""The learner writes the tags that people chose to the ledger."""
