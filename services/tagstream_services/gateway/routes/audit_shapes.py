"""The shapes of the routes for audits and reviews."""

from pydantic import BaseModel, Field

from tagstream.curation.merges import Reason
from tagstream.events import MAX_TAG_LENGTH
from tagstream_services.gateway import schemas
from tagstream_services.gateway.audits import AuditState
from tagstream_services.sites.reviews import State, TagProblem, Verdict

MAX_PAGE = 500


class Paging(BaseModel):
    offset: int = Field(0, ge=0, le=2**31, description="The `next` of the page before.")
    limit: int = Field(50, ge=1, le=MAX_PAGE)


class FindingQuery(Paging):
    problem: TagProblem | None = None


class ReviewQuery(Paging):
    state: list[State] = Field([], description="Only those in one of these states.")


class AuditProgress(BaseModel):
    state: AuditState = Field(description="After `failed`, the server's log has the cause.")
    judged: int
    posts: int
    finished_at_ms: int | None = Field(description="Of the audit whose findings are served. Null if there is none.")


class Finding(BaseModel):
    id: str = Field(description="The post's.")
    tag: str
    problem: TagProblem
    confidence: float | None = Field(description="That the tag belongs on the post. Null among the reviews.")
    state: State | None = Field(description="Null without a verdict.")
    error: str = Field(description="Why the connector has not made the change.")
    text: str = Field(description="The post's title.")
    url: str
    tags: list[str] = Field(description="All that the post has.")


class _Page(BaseModel):
    next: int | None = Field(description="The next page's `offset`. Null on the last.")


class Findings(_Page):
    findings: list[Finding] = Field(description="The most doubtful first, and then the missing from the surest on.")


class MergeProposal(BaseModel):
    tag: str
    target: str = Field(description="The more used of the two.")
    reason: Reason
    posts: int
    target_posts: int
    likeness: float = Field(description="From 0 to 1: how little the model tells the two apart.")


class MergeProposals(_Page):
    proposals: list[MergeProposal]


class NewVerdict(BaseModel):
    id: schemas.PostId = Field(coerce_numbers_to_str=True, description="The post's. A number is read as it is typed.")
    tag: str = Field(min_length=1, max_length=MAX_TAG_LENGTH)
    problem: TagProblem
    verdict: Verdict | None = Field(description="Null takes it back.")


class BackFill(BaseModel):
    counts: dict[str, int] = Field(description="Of all the site's reviews, by state.")
    connected: bool = Field(description="The site has a connector, so changes can be queued.")
    obstacle: str | None = Field(description="Why queued changes would not be made just now.")


class Reviews(_Page, BackFill):
    reviews: list[Finding] = Field(description="By post id.")
