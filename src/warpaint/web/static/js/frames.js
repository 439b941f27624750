// The pictures of frames: which one to show now, and fetching those round the playhead.
import { clamp } from "./dom.js";
import { change, route, state } from "./state.js";
import { onView } from "./watch.js";

export const SOURCE = "source";
const MOST_BYTES = 400e6;
const AHEAD = 12; // frames
const BEHIND = 4;
const AT_ONCE = 3; // requests, and one more for the frame in view
const RETRY_MS = 1000;

const bitmaps = new Map(); // by address, the longest unused first
const loading = new Set();
const failed = new Set();
const rendered = new Map(); // by frame, the last name that the server had a picture under
const shown = new Map(); // by frame, the last that was current and loaded

export const isDraft = (name) => name.endsWith("-draft");
const address = (name, frame) => `api/${route}/frames/${name}/${frame}.jpg`;

function nameAt(frame) {
  return state.view.frames.find(([start, stop]) => start <= frame && frame < stop)?.[2];
}

export function bitmapOf(name, frame) {
  const key = address(name, frame);
  const bitmap = bitmaps.get(key);
  if (bitmaps.delete(key)) bitmaps.set(key, bitmap);
  return bitmap;
}

/** The best picture that there is, if any, with the revision of the work that it shows. */
export function resultAt(frame) {
  const name = nameAt(frame);
  const current = name && { name, revision: state.view.revision };
  if (name && bitmapOf(name, frame)) shown.set(frame, current);
  const candidates = [
    current,
    shown.get(frame),
    rendered.get(frame),
    { name: SOURCE, revision: -1 },
  ];
  const best = candidates.find((each) => each && bitmapOf(each.name, frame));
  if (!best) return { status: "loading", revision: -1 };
  let status = isDraft(best.name) ? "draft" : "fresh";
  if (best !== current && !best.name.startsWith(name)) status = name ? "loading" : "stale";
  return { ...best, status, bitmap: bitmapOf(best.name, frame) };
}

const capacity = () =>
  clamp(Math.floor(MOST_BYTES / (4 * state.about.width * state.about.height)), 8, 400);

export function fetchNearby() {
  const { frame, wipe, about, tool } = state;
  const ahead = Math.min(AHEAD, Math.floor(capacity() / 4) - 1);
  const offsets = [...Array(ahead + 1).keys()];
  for (let back = 1; back <= Math.min(BEHIND, ahead / 2); back++) offsets.push(-back);
  for (const offset of offsets) {
    const index = (frame + offset + ahead * about.count) % about.count;
    const needsSource = wipe !== null || (!offset && (tool === "eraser" || !nameAt(index)));
    const names = [nameAt(index) ?? rendered.get(index)?.name ?? SOURCE, needsSource && SOURCE];
    for (const name of names.filter(Boolean)) {
      const key = address(name, index);
      const isFree = loading.size < AT_ONCE + !offset;
      if (isFree && !bitmaps.has(key) && !loading.has(key) && !failed.has(key)) load(key, index);
    }
  }
}

async function load(key, frame) {
  loading.add(key);
  try {
    const response = await fetch(key);
    if (response.status === 404) rendered.delete(frame);
    bitmaps.set(key, await createImageBitmap(await response.blob()));
    for (const [oldest, bitmap] of bitmaps) {
      if (bitmaps.size <= capacity()) break;
      bitmaps.delete(oldest);
      bitmap.close();
    }
  } catch {
    failed.add(key);
    setTimeout(() => failed.delete(key) && change(), RETRY_MS);
  }
  loading.delete(key);
  if (frame === state.frame) change();
  else fetchNearby();
}

onView(({ frames, revision }) => {
  for (const [start, stop, name] of frames.filter((run) => run[2] !== SOURCE)) {
    for (let frame = start; frame < stop; frame++) rendered.set(frame, { name, revision });
  }
});
