"""The Kafka runtime: one process per service. Importing the package or its settings loads no Kafka client."""
