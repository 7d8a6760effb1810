"""Metrics, logs, health checks, and the live figures that the dashboard shows."""
