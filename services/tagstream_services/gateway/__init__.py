"""The HTTP API and its pages. `app` lists the routers, and `access` says who may call them."""
