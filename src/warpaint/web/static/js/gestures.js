// Mouse, pen and fingers on the viewer. One pointer works the tool, and two pan and zoom.
import { pan, pointOf, spotOf, zoom } from "./camera.js";
import { $ } from "./dom.js";
import { change, state } from "./state.js";
import { toolFor } from "./tools/toolbox.js";

const PINCH_MS = 250; // within which a second finger means that the first was not meant to paint
const WHEEL_DOUBLING = 350; // pixels of scrolling
const LINE_PIXELS = 20;

export const pointer = { point: null, isSpaceHeld: false, hasPanned: false };

const viewer = $("#viewer");
const spots = new Map(); // of the pointers that are down
let drag = null; // what the tool's `begin` gave, and the event that began it

function finish() {
  drag?.end?.();
  drag = null;
  change();
}

viewer.onpointerdown = (event) => {
  if (!state.view || (drag?.event.pointerType === "pen" && event.pointerType === "touch")) return;
  document.activeElement.blur();
  viewer.setPointerCapture(event.pointerId);
  if (event.pointerType === "pen") spots.clear(); // a palm came down first
  spots.set(event.pointerId, spotOf(event));
  if (drag) {
    const isSlip = event.pointerType === "pen" || event.timeStamp - drag.event.timeStamp < PINCH_MS;
    if (isSlip) drag = null;
    finish();
  }
  const pans = spots.size > 1 || pointer.isSpaceHeld || [1, 2].includes(event.button);
  const begun = !pans && toolFor(event).begin?.(pointOf(event), event);
  if (!begun) return;
  drag = { ...begun, event };
  change({ playing: false });
};

viewer.onpointermove = (event) => {
  if (!state.view) return;
  pointer.point = event.pointerType === "touch" ? null : pointOf(event);
  const before = spots.get(event.pointerId);
  if (drag?.event.pointerId === event.pointerId) {
    const events = event.getCoalescedEvents?.() ?? [];
    for (const each of events.length ? events : [event]) drag.move(pointOf(each), each);
  } else if (before && !drag) {
    const now = spotOf(event);
    const other = [...spots].find(([id]) => id !== event.pointerId)?.[1];
    const from = (spot) => Math.max(Math.hypot(spot[0] - other[0], spot[1] - other[1]), 1);
    pan((now[0] - before[0]) / spots.size, (now[1] - before[1]) / spots.size);
    if (other) zoom(from(now) / from(before), [(now[0] + other[0]) / 2, (now[1] + other[1]) / 2]);
    pointer.hasPanned = true;
  }
  if (before) spots.set(event.pointerId, spotOf(event));
  change();
};

viewer.onpointerup = viewer.onpointercancel = (event) => {
  spots.delete(event.pointerId);
  if (drag?.event.pointerId === event.pointerId) finish();
};

viewer.onpointerleave = () => {
  pointer.point = null;
  change();
};

viewer.oncontextmenu = (event) => event.preventDefault();

viewer.addEventListener(
  "wheel",
  (event) => {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode ? LINE_PIXELS : 1);
    if (state.view) zoom(2 ** (-pixels / WHEEL_DOUBLING), spotOf(event));
  },
  { passive: false },
);

addEventListener("pagehide", finish);

export const drawDrag = (context) => drag?.draw?.(context);
