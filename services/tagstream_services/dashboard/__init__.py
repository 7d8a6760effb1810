"""The built-in dashboard. It only reads: what it shows is in the store (see `live`), the model, and Kafka's offsets."""
