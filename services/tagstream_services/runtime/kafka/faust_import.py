"""faust, imported without the environment variables that it reads at that moment."""

import logging
import os

_hidden = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith(("F_", "FAUST_"))}
try:
    from faust import App
    from faust.transport.drivers import aiokafka as driver
finally:
    os.environ.update(_hidden)

faust_log = logging.getLogger("faust")  # or a subclass would report its every start and stop in our name

__all__ = ["App", "driver", "faust_log"]
