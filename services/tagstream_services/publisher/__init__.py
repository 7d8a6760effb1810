"""The publisher: keeps each post's latest result, and pushes results and answers to the sites' webhooks."""

from tagstream_services.publisher.courier import Courier

__all__ = ["Courier"]
