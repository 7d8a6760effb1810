// The one sentence at the top of the page.

import { counted, duration, number } from "./parts.js";

/** The state, which colours the page, then a headline and a line of advice. The worst news comes first. */
export function verdict({ unreachable, trouble, services, posts, feed, rate, time, site, runtime }) {
  const stuck = services.filter(({ state }) => state === "stuck"), behind = services.find(({ state }) => state === "behind");
  if (unreachable.length) {
    const advice = "Suggestions are still answered from memory. The server's log has the cause.";
    return ["stuck", `${unreachable.join(" and ")} cannot be reached`, advice];
  }
  if (trouble) {
    const advice = `Its stored state or settings cannot be used. “tagstream status --site ${site}” says why.`;
    return ["stuck", "This site is in trouble", advice];
  }
  if (stuck.length) {
    const [{ name, waiting, stuck_seconds }] = stuck;
    const advice = `It has taken nothing for at least ${duration(stuck_seconds)}, with ${counted(waiting, "message")} waiting.`;
    const headline = `Stuck at the ${stuck.map(({ name }) => name).join(" and the ")}`;
    return ["stuck", headline, `${advice} Check that the ${name} is running, and its log.`];
  }
  if (behind) {
    const advice = `It has ${counted(behind.waiting, "message")} waiting, and takes ${number(behind.rate)} a second.`;
    return ["behind", `The ${behind.name} is behind`, advice];
  }
  if (rate) return ["flowing", "Flowing", "Events came in the last 10 s, and no service is behind."];
  if (feed.length) return ["idle", "Quiet", `The latest post below came ${duration(time - feed[0].time)} ago.`];
  if (posts) return ["idle", "Quiet", "No event has come in the last 5 s."];
  const place = runtime === "kafka" ? "--kafka and --redis" : "--state";
  const advice = `Submit one under Try it, or run “tagstream replay FILE --site ${site}” with this server's ${place}.`;
  return ["idle", "Waiting for the first post", advice];
}
