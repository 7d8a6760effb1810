// A change of tags moves what lies under the pointer. These keep clicks from landing on the wrong thing.

const RELEASES = ["mouseup", "dragend", "keydown", "input"]; // a menu that opens on the press hides the mouseup

let isPressed = false, lastClickChangedTags = false;
let afterRelease = [];

/** For a click that takes or removes a tag: the rest of a double click then does nothing, wherever it lands. */
export function onSingleClick(button, action) {
  // Safari gives a button no focus, so the press would count as leaving the box.
  button.addEventListener("mousedown", (event) => event.preventDefault());
  button.addEventListener("click", (event) => {
    lastClickChangedTags = event.detail > 0;
    action();
  });
}

/** Runs `action` at once, or else when the mouse button comes up and the click's target is settled. */
export function whenReleased(action) {
  if (isPressed) afterRelease.push(action);
  else action();
}

function ignoreRepeat(event) {
  if (event.detail <= 1) lastClickChangedTags = false;
  if (!lastClickChangedTags) return;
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
