"""The try-it page and the tag box. They hold no site's data, and so need no key."""

from pathlib import Path

from fastapi import APIRouter
from fastapi.responses import FileResponse

STATIC = Path(__file__).with_name("static")

router = APIRouter(include_in_schema=False)


@router.get("/")
async def try_it() -> FileResponse:
    return FileResponse(STATIC / "try-it.html", headers={"Cache-Control": "no-cache"})


@router.get("/tag-box.js")
async def tag_box() -> FileResponse:
    return FileResponse(STATIC / "tag-box.js", headers={"Cache-Control": "max-age=600"})
