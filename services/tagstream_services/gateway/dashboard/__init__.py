"""What the built-in dashboard shows. It only reads: the live figures, the model, and the services' activity."""
