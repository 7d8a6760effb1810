"""A released import path. The Kafka runtime is in `tagstream_services.runtime.kafka`."""
