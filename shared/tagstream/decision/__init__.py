"""MVS, the stack above the scorers: from a candidate's features to a confidence, a rank and a yes or no."""
