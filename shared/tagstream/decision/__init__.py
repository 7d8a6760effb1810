"""Multi-value classification by stacking (MVS): a candidate's features become a confidence, a rank and a yes or no."""
