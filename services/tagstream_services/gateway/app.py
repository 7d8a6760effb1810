"""The ASGI application. To add routes, add a router to `ROUTERS`: see `access.OwnSite` and `state.gateway_of`."""

from importlib.metadata import version

from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles

from tagstream_services.dashboard import routes as dashboard_routes
from tagstream_services.dashboard.board import Board
from tagstream_services.gateway import (
    answer_routes,
    health_routes,
    moderation_routes,
    pages,
    post_routes,
    schemas,
    suggest_routes,
)
from tagstream_services.gateway.front import Front
from tagstream_services.gateway.problems import answer_with_problems
from tagstream_services.gateway.state import Gateway

ROUTERS = (
    suggest_routes.router,
    health_routes.router,
    post_routes.router,
    moderation_routes.router,
    answer_routes.router,
    pages.router,
    dashboard_routes.router,
)


def create_app(gateway: Gateway) -> FastAPI:
    app = FastAPI(
        title="Tagstream",
        summary="Live tag suggestions for very short texts",
        version=version("tagstream"),
        docs_url=None,  # both of these pages load their scripts from the internet
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.gateway, app.state.board = gateway, Board(gateway)
    app.state.routes = [route for router in ROUTERS for route in router.routes]
    for router in ROUTERS:
        app.include_router(router)
    app.mount("/static/dashboard", StaticFiles(directory=dashboard_routes.STATIC), "static")
    app.mount("/static", StaticFiles(directory=pages.STATIC), "static")
    app.add_middleware(Front, gateway.follower)
    answer_with_problems(app)
    document = schemas.describe(app)
    app.openapi = lambda: document  # type: ignore[method-assign]
    return app
