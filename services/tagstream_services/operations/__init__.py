"""What an operator does to a site as a whole: replay its history, rebuild its model, back it up and check it."""
