// Where the picture lies in the viewer. A point is in the picture's pixels, and a spot in the page's.
import { $, clamp } from "./dom.js";
import { change, state } from "./state.js";

const MARGIN = 16; // CSS pixels round a fitted picture
const MOST_ZOOM = 32;
const KEPT = 48; // CSS pixels of the picture that stay in sight

const stage = $("#stage");
let chosen = null; // or it fits

function fitted() {
  const { width, height } = state.about;
  const [across, down] = [stage.clientWidth, stage.clientHeight];
  const scale = Math.max(
    Math.min((across - 2 * MARGIN) / width, (down - 2 * MARGIN) / height),
    1e-3,
  );
  return { scale, x: (across - scale * width) / 2, y: (down - scale * height) / 2 };
}

export const camera = () => chosen ?? fitted();
export const isFitted = () => !chosen;

export function spotOf({ clientX, clientY }) {
  const { left, top } = stage.getBoundingClientRect();
  return [clientX - left, clientY - top];
}

export function pointOf(event) {
  const { scale, x, y } = camera();
  const [across, down] = spotOf(event);
  return [(across - x) / scale, (down - y) / scale].map((value) => Math.round(10 * value) / 10);
}

function set(scale, x, y) {
  const { width, height } = state.about;
  chosen = {
    scale,
    x: clamp(x, KEPT - scale * width, stage.clientWidth - KEPT),
    y: clamp(y, KEPT - scale * height, stage.clientHeight - KEPT),
  };
  change();
}

export function pan(across, down) {
  const { scale, x, y } = camera();
  set(scale, x + across, y + down);
}

export function zoom(factor, [across, down] = [stage.clientWidth / 2, stage.clientHeight / 2]) {
  const { scale, x, y } = camera();
  const next = clamp(scale * factor, Math.min(fitted().scale, 1) / 4, MOST_ZOOM);
  set(next, across - ((across - x) * next) / scale, down - ((down - y) * next) / scale);
}

/** One pixel of the picture on each of the screen's. */
export const actualSize = () => zoom(1 / devicePixelRatio / camera().scale);

export function fit() {
  chosen = null;
  change();
}

new ResizeObserver(() => change()).observe(stage);
