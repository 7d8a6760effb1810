"""Faults under load. A run only writes a history; `verifier` reads it and judges."""
