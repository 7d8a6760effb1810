"""The Kafka pipeline under load, beside one that does nothing. docs/load.md has the method."""
