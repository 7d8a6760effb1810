"""Auditing a site, reviewing what was found, and having the accepted changes made."""

import asyncio
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Query, Request, Response

from tagstream.decision.policy import check_tag
from tagstream.stores.base import Store, attributed_to
from tagstream_services.connectors.backfill import back_fill_obstacle, request_back_fill
from tagstream_services.gateway import schemas
from tagstream_services.gateway.access import AuthorizedSite
from tagstream_services.gateway.audits import AuditRunner
from tagstream_services.gateway.protocol import Problem, blaming, json_response
from tagstream_services.gateway.routes import audit_shapes as shapes
from tagstream_services.gateway.shaped_bodies import read_shape
from tagstream_services.gateway.state import gateway_of
from tagstream_services.operations import reviews
from tagstream_services.operations.audit import Audit
from tagstream_services.sites.connection import site_connection
from tagstream_services.sites.reviews import STATES, UNAPPLIED

T = TypeVar("T")
_NO_STORE = {"Cache-Control": "no-store"}  # the answers hold titles, which may be erased
_CSV: dict[str, Any] = {
    "response_class": Response,
    "responses": {200: {"content": {"text/csv": {"schema": {"type": "string"}}}}},
}

router = APIRouter(prefix="/v1/sites/{site}", tags=["curation"], responses=schemas.SITE_REFUSALS)


@router.post("/audit", status_code=202, response_model=shapes.AuditProgress)
def start_audit(request: Request, site: AuthorizedSite) -> Response:
    """Start an audit, unless one of this site is under way. It changes no state."""
    if not gateway_of(request).store.has_site(site):
        raise Problem(404, f"there is no site {site} yet", "site")
    _audits(request).start(site)
    return json_response(_progress(request, site), 202)


@router.get("/audit", response_model=shapes.AuditProgress)
async def get_audit(request: Request, site: AuthorizedSite) -> Response:
    """How far the audit is. The gateway that ran it keeps the site's latest until it stops."""
    return json_response(_progress(request, site), headers=_NO_STORE)


@router.get("/audit/findings", response_model=shapes.Findings)
def list_findings(request: Request, site: AuthorizedSite, query: Annotated[shapes.FindingQuery, Query()]) -> Response:
    """The latest audit's findings that still hold, and have no verdict yet."""
    findings = [one for one in _latest(request, site).findings if query.problem in (None, one.problem)]
    with attributed_to(site):
        standing = reviews.standing_findings(gateway_of(request).store, site, findings, query.offset)
        rows, after = _page(((place, row) for place, row in standing if row.state is None), query.limit)
    return json_response({"findings": rows, "next": after}, headers=_NO_STORE)


@router.get("/audit/findings.csv", **_CSV)
def save_findings(request: Request, site: AuthorizedSite) -> Response:
    """The latest audit's findings that still hold and are not dismissed, as `tagstream audit --csv` prints them."""
    standing = reviews.standing_findings(gateway_of(request).store, site, _latest(request, site).findings)
    return _csv(site, "findings", reviews.findings_as_csv(row for _, row in standing))


@router.get("/audit/proposals", response_model=shapes.MergeProposals)
def list_proposals(request: Request, site: AuthorizedSite, query: Annotated[shapes.Paging, Query()]) -> Response:
    """The latest audit's proposals to merge two tags, unless one of them has been merged or blocked since."""
    with attributed_to(site):
        standing = reviews.standing_proposals(gateway_of(request).store, site, _latest(request, site).proposals)
    found, after = _page(((place, one._asdict()) for place, one in standing if place >= query.offset), query.limit)
    return json_response({"proposals": found, "next": after}, headers=_NO_STORE)


@router.post(
    "/reviews",
    status_code=204,
    responses=schemas.refusals(409) | schemas.BODY_REFUSALS,
    openapi_extra=schemas.request_body(shapes.NewVerdict),
)
async def review_finding(request: Request, site: AuthorizedSite) -> None:
    """Accept or dismiss a finding, or take a verdict back. 409 if it no longer holds, or its change has been made."""
    given = await read_shape(request, shapes.NewVerdict)
    with blaming("tag", 409):
        tag = check_tag(given.tag)
    with attributed_to(site):
        try:
            store = gateway_of(request).store
            await asyncio.to_thread(reviews.set_verdict, store, site, given.id, tag, given.problem, given.verdict)
        except reviews.VerdictRefused as error:
            raise Problem(409, str(error), "id") from None


@router.get("/reviews", response_model=shapes.Reviews)
def list_reviews(request: Request, site: AuthorizedSite, query: Annotated[shapes.ReviewQuery, Query()]) -> Response:
    """The findings that have a verdict, and how far the connector has come with them."""
    store = gateway_of(request).store
    with attributed_to(site):
        rows = list(reviews.reviewed_findings(store, site))
        wanted = enumerate(reviews.rows_in(query.state or STATES, rows))
        found, after = _page(islice(wanted, query.offset, None), query.limit)
        return json_response({"reviews": found, "next": after} | _back_fill(store, site, rows), headers=_NO_STORE)


@router.get("/reviews.csv", **_CSV)
def save_reviews(request: Request, site: AuthorizedSite) -> Response:
    """The accepted changes that have not been made, as `tagstream review save` writes them."""
    with attributed_to(site):
        rows = reviews.rows_in(UNAPPLIED, reviews.reviewed_findings(gateway_of(request).store, site))
    return _csv(site, "changes", reviews.changes_as_csv(rows))


@router.post("/reviews/apply", status_code=202, response_model=shapes.BackFill, responses=schemas.refusals(409))
def apply_reviews(request: Request, site: AuthorizedSite) -> Response:
    """Queue the accepted changes, and those that have failed, for the site's connector. 409 if it has none."""
    store = gateway_of(request).store
    with attributed_to(site):
        if site_connection(store, site) is None:
            raise Problem(409, str(back_fill_obstacle(store, site)), "site")
        request_back_fill(store, site)
        return json_response(_back_fill(store, site, list(reviews.reviewed_findings(store, site))), 202)


def _audits(request: Request) -> AuditRunner:
    audits: AuditRunner = request.app.state.audits
    return audits


def _progress(request: Request, site: str) -> dict[str, Any]:
    status = _audits(request).status(site)
    return {name: getattr(status, name) for name in shapes.AuditProgress.model_fields}


def _latest(request: Request, site: str) -> Audit:
    if (audit := _audits(request).status(site).latest) is None:
        raise Problem(404, "this server has no finished audit of the site: start one with POST .../audit", "site")
    return audit


def _page(placed: Iterable[tuple[int, T]], limit: int) -> tuple[list[T], int | None]:
    """The first items, and the place of the next one."""
    found = list(islice(placed, limit + 1))
    return [item for _, item in found[:limit]], found[limit][0] if len(found) > limit else None


def _back_fill(store: Store, site: str, rows: Sequence[reviews.Row]) -> dict[str, Any]:
    counts = Counter(row.state for row in rows)
    return {
        "counts": {state: counts[state] for state in STATES},
        "connected": site_connection(store, site) is not None,
        "obstacle": back_fill_obstacle(store, site),
    }


def _csv(site: str, name: str, lines: Iterable[bytes]) -> Response:
    headers = _NO_STORE | {"Content-Disposition": f'attachment; filename="{site}-{name}.csv"'}
    with attributed_to(site):
        return Response(b"".join(lines), headers=headers, media_type="text/csv")
