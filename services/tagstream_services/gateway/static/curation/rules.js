// The forms for groups, categories and the most tags on a post.

import { change } from "./moderation.js";
import { lines, onSubmit } from "./ui.js";

onSubmit("group", async ({ group, tags, least, most }, form) => {
  await change("groups", group, { tags: lines(tags), at_least: Number(least), at_most: Number(most) }, `The group ${group} is saved.`);
  form.reset();
});

onSubmit("restrict", async ({ tag, categories }, form) => {
  await change("categories", tag, { categories: lines(categories) }, `${tag} is restricted.`);
  form.reset();
});

onSubmit("limit", async ({ most }, form) => {
  await change("most-tags", "", { most_tags: Number(most) }, "The limit is set.");
  form.reset();
});
