"""The page, which holds no data and needs no key, and the routes that it polls, which are its own and no public API."""

from pathlib import Path
from typing import Annotated, Any

import orjson
from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import FileResponse

from tagstream.events import MAX_TAG_LENGTH
from tagstream_services.dashboard.board import Board
from tagstream_services.gateway.access import OwnSite
from tagstream_services.gateway.problems import Problem
from tagstream_services.live.tallies import STEP_SECONDS

STATIC = Path(__file__).with_name("static")

router = APIRouter(include_in_schema=False)


async def _board(request: Request) -> Board:
    board: Board = request.app.state.board
    return board


TheBoard = Annotated[Board, Depends(_board)]


@router.get("/dashboard")
async def dashboard_page() -> FileResponse:
    return FileResponse(STATIC / "dashboard.html", headers={"Cache-Control": "no-cache"})


@router.get("/v1/sites/{site}/dashboard")
def dashboard(site: OwnSite, board: TheBoard) -> Response:
    return _unstored(board.overview(site))


@router.get("/v1/sites/{site}/dashboard/charts")
def dashboard_charts(site: OwnSite, board: TheBoard, span: str) -> Response:
    if span not in STEP_SECONDS:
        raise Problem(422, f"span must be one of {', '.join(STEP_SECONDS)}", "span")
    return _unstored(board.charts(site, span))


@router.get("/v1/sites/{site}/dashboard/tag")
def dashboard_tag(site: OwnSite, board: TheBoard, name: Annotated[str, Query(max_length=MAX_TAG_LENGTH)]) -> Response:
    return _unstored(board.tag(site, name))


def _unstored(content: dict[str, Any]) -> Response:
    return Response(orjson.dumps(content), headers={"Cache-Control": "no-store"}, media_type="application/json")
