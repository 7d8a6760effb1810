// The latest audit's proposals to merge two tags.

import { call } from "../connection.js";
import { byId, counted, percent } from "../dashboard/parts.js";
import { hasAudit } from "./audit-run.js";
import { merge } from "./moderation.js";
import { button, chip, detail, pagedList, row } from "./ui.js";

const REASONS = {
  spelling: () => "Two spellings of one name.",
  "word form": () => "Two forms of one word.",
  alike: (likeness) => `The model hardly tells them apart: ${percent(likeness)} alike.`,
};

async function fetchPage(offset) {
  if (!hasAudit()) return { items: [], next: null };
  const { proposals, next } = await call("GET", `/audit/proposals?offset=${offset}`);
  return { items: proposals, next };
}

const draw = ({ tag, target, reason, posts, target_posts: targetPosts, likeness }) => row(
  [chip(tag), " and ", chip(target), detail(`${REASONS[reason](likeness)} On ${counted(posts, "post")} and ${counted(targetPosts, "post")}.`)],
  button(`Merge into ${target}`, tag, () => merge(tag, target)),
  button(`Merge into ${tag}`, target, () => merge(target, tag)),
);

const emptyText = () => (hasAudit() ? "No two tags look like one." : "Run an audit to find tags to merge.");

export const { reload: showMerges } = pagedList(byId("proposals"), byId("more-proposals"), fetchPage, draw, emptyText);

document.addEventListener("moderated", () => byId("proposals").checkVisibility() && showMerges());
