// Selecting a thing, by a click or a box, or with the lasso; and showing what is selected.
import { context2d } from "../dom.js";
import { ask } from "../outbox.js";
import { apart, drawLine, pictureNamed } from "../overlays.js";
import { state } from "../state.js";
import { options } from "./options.js";

const CLICK = 6; // CSS pixels: a shorter drag is a click
const MOST_POINTS = 4000;
const OUTLINE = [255, 255, 255, 255];
const DIM = 0.55; // of opacity, over all that is not selected
const EDGE = 500; // of the picture's width: an outline is one part in so many

let tinted = null;

function selectShape(shape, frame, { shiftKey, altKey }) {
  const mode = (shiftKey && "add") || (altKey && "subtract") || options.mode.value;
  ask({ type: "select", frame, shape, mode }, { kept: true });
}

export const select = {
  hint: "Click a thing, or drag a box round it.",
  begin(start, event) {
    const { frame } = state;
    let end = start;
    return {
      move(point) {
        end = point;
      },
      end: () => selectShape(apart(start, end) < CLICK ? start : [...start, ...end], frame, event),
      draw(context) {
        drawLine(context, [start, [end[0], start[1]], end, [start[0], end[1]]], { closed: true });
      },
    };
  },
};

export const lasso = {
  hint: "Draw round an area.",
  begin(start, event) {
    const [{ frame }, points] = [state, [start]];
    return {
      move(point) {
        if (apart(point, points.at(-1)) > 2 && points.length < MOST_POINTS) points.push(point);
      },
      end: () => points.length > 2 && selectShape(points, frame, event),
      draw: (context) => drawLine(context, points, { closed: true }),
    };
  },
};

/** The selection; or, while a selecting tool is in hand, the mask that was made on this frame. */
export function drawSelection(context) {
  const { view, frame, tool } = state;
  const isSelecting = ["select", "lasso"].includes(tool);
  const candidates = [view.selection, ...(isSelecting ? view.edits : [])];
  const shown = candidates.find((each) => each?.frame === frame && each.picture);
  const matte = shown && (pictureNamed(shown.picture) ?? tinted?.matte); // until a new one loads
  const dim = isSelecting && shown === view.selection ? DIM : 0;
  if (!matte) tinted = null;
  else if (tinted?.matte !== matte || tinted.dim !== dim)
    tinted = { matte, dim, canvas: tint(matte, dim) };
  if (tinted) context.drawImage(tinted.canvas, 0, 0);
}

function tint(matte, dim) {
  const { naturalWidth: width, naturalHeight: height } = matte;
  const context = context2d(width, height);
  context.drawImage(matte, 0, 0);
  const { data } = context.getImageData(0, 0, width, height);
  const result = context.createImageData(width, height);
  const step = 4 * Math.ceil(width / EDGE);
  const differ = (a, b) => data[a] > 127 !== (data[b] ?? data[a]) > 127;
  for (let at = 0; at < data.length; at += 4) {
    const isEdge = differ(at, at + step) || differ(at, at + step * width);
    if (isEdge) result.data.set(OUTLINE, at);
    else result.data[at + 3] = dim * (255 - data[at]);
  }
  context.putImageData(result, 0, 0);
  return context.canvas;
}
