"""What is stored for a site beside its ledger: its settings, models, weights, keys, webhook and results."""
