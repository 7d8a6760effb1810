"""Runs any pipeline, in one process (`embedded`) or as services on Kafka (`kafka`). It knows no particular step.

A step needs only `steps` and `batches`. Everything else opens a runtime through `deployment`.
"""
