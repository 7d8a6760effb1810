// A change of tags moves what lies under the pointer. These keep clicks from landing on the wrong thing.

const RELEASES = ["mouseup", "dragend", "keydown", "input"]; // a menu that opens on the press hides the mouseup
const DOUBLE_CLICK_MS = 500, DOUBLE_CLICK_PIXELS = matchMedia("(pointer: coarse)").matches ? 16 : 1;

let isPressed = false, afterRelease = [];
let changingClick = null; // the latest click, if it changed the tags

/** For a click that takes or removes a tag: the rest of a double click then does nothing, wherever it lands. */
export function onSingleClick(button, action) {
  button.addEventListener("click", (event) => {
    changingClick = event.detail ? event : null; // a key's click has no count
    action();
  });
}

/** Runs `action` at once, or else when the mouse button comes up and the click's target is settled. */
export function whenReleased(action) {
  if (isPressed) afterRelease.push(action);
  else action();
}

/** `detail` counts clicks by the user's own settings, but not every browser counts taps. */
function isRepeat({ detail, timeStamp, clientX, clientY }, first) {
  const isNear = Math.hypot(clientX - first.clientX, clientY - first.clientY) <= DOUBLE_CLICK_PIXELS;
  return detail > 1 || (detail === 1 && isNear && timeStamp - first.timeStamp < DOUBLE_CLICK_MS);
}

function ignoreRepeat(event) {
  if (!changingClick || !isRepeat(event, changingClick)) {
    changingClick = null;
    return;
  }
  event.preventDefault();
  event.stopImmediatePropagation();
}

function release() {
  const actions = afterRelease;
  [isPressed, afterRelease] = [false, []];
  for (const action of actions) action();
}

addEventListener("mousedown", () => (isPressed = true), true);
for (const type of RELEASES) addEventListener(type, release, true);
for (const type of ["mousedown", "click"]) addEventListener(type, ignoreRepeat, true);
