"""Tagstream's services, runtimes and command line. The Python API is `tagstream_services.api`."""
