"""The HTTP API and its pages. `app` lists the routers; `access` says who may call them."""
