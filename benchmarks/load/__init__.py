"""The Kafka pipeline under load, beside one that does nothing. docs/reference/benchmarks.md has the method."""
