// What the editor's modules share. Each draws itself from this whenever any of it has changed.
import { clamp } from "./dom.js";

const id = new URLSearchParams(location.search).get("project");

export const route = `projects/${encodeURIComponent(id)}`;
export const pictureAddress = (name) => `api/${route}/pictures/${name}.png`;

export const state = {
  server: null, // its limits and formats
  about: null, // the footage
  view: null, // the work, as the server last described it
  frame: 0,
  playing: false,
  tool: "brush",
  wipe: null, // the share of the picture's width that shows the source
  trouble: null, // why the server cannot be used just now
};

const drawers = [];
let isDue = false;

export const onChange = (draw) => drawers.push(draw);

export function change(values = {}) {
  Object.assign(state, values);
  if (isDue) return;
  isDue = true;
  requestAnimationFrame(() => {
    isDue = false;
    if (state.view) for (const draw of drawers) draw();
  });
}

export function goTo(frame) {
  change({ frame: clamp(Math.round(frame), 0, state.about.count - 1), playing: false });
}
