// Selecting a thing, by a click or a box, or with the lasso; and showing what is selected.
import { context2d } from "../dom.js";
import { ask } from "../outbox.js";
import { apart, drawLine, pictureNamed } from "../overlays.js";
import { state } from "../state.js";
import { options } from "./options.js";

const CLICK = 6; // CSS pixels: a shorter drag is a click
const MOST_POINTS = 4000;
const TINT = [110, 170, 255];
const FILL = 0.3; // of opacity
const EDGE = 600; // of the picture's width: an outline is one part in so many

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
  const masks = ["select", "lasso"].includes(tool) ? view.edits : [];
  const shown = [view.selection, ...masks].find((each) => each?.frame === frame && each.picture);
  const matte = shown && pictureNamed(shown.picture);
  if (!matte) return;
  const fill = shown === view.selection ? FILL : 0;
  if (tinted?.matte !== matte || tinted.fill !== fill)
    tinted = { matte, fill, canvas: tint(matte, fill) };
  context.drawImage(tinted.canvas, 0, 0);
}

function tint(matte, fill) {
  const { naturalWidth: width, naturalHeight: height } = matte;
  const context = context2d(width, height);
  context.drawImage(matte, 0, 0);
  const { data } = context.getImageData(0, 0, width, height);
  const result = context.createImageData(width, height);
  const step = 4 * Math.ceil(width / EDGE);
  const inside = (at) => data[at] > 127;
  for (let at = 0; at < data.length; at += 4) {
    const isEdge = inside(at) !== inside(at + step) || inside(at) !== inside(at + step * width);
    result.data.set(TINT, at);
    result.data[at + 3] = isEdge ? 255 : fill * data[at];
  }
  context.putImageData(result, 0, 0);
  return context.canvas;
}
