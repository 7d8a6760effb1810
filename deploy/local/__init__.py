"""Real Kafka and Redis on loopback, with no root and no Docker."""

from deploy.local.kafka_server import KafkaServer
from deploy.local.process import LaunchError, free_port
from deploy.local.redis_server import RedisServer

__all__ = ["KafkaServer", "LaunchError", "RedisServer", "free_port"]
