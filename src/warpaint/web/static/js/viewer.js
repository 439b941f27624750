// Draws the frame in view: its result, wet paint, the wipe, and what the tool shows.
import { camera, pointOf } from "./camera.js";
import { $, clamp, cleared, context2d } from "./dom.js";
import { bitmapOf, fetchNearby, resultAt, SOURCE } from "./frames.js";
import { drawDrag, pointer } from "./gestures.js";
import { change, onChange, state } from "./state.js";
import { drawSelection } from "./tools/select.js";
import { TOOLS } from "./tools/toolbox.js";
import { drawWet } from "./wet.js";

const BADGES = { stale: "Out of date", draft: "Draft" };
const BLOCKY_FROM = 3; // screen pixels for each of the picture's
const HATCH = 12; // CSS pixels between the lines over a stale frame

const viewer = $("#viewer");
const hatching = context2d(HATCH, HATCH);
hatching.fillStyle = "#11111370";
hatching.fillRect(0, 0, HATCH, HATCH);
hatching.strokeStyle = "#0006";
hatching.stroke(new Path2D(`M0 ${HATCH}L${HATCH} 0`));

let last = null; // a picture of some other frame is better than a flash of black

function draw() {
  const { frame, wipe, about } = state;
  const { scale, x, y } = camera();
  const result = resultAt(frame);
  const context = cleared(viewer);
  context.transform(scale, 0, 0, scale, x, y);
  context.imageSmoothingEnabled = scale * devicePixelRatio < BLOCKY_FROM;
  context.imageSmoothingQuality = state.playing ? "low" : "medium";
  last = result.bitmap ?? last;
  if (last?.width) context.drawImage(last, 0, 0, about.width, about.height);
  const isWet = drawWet(context, frame, result.revision);
  if (result.status === "stale" && !isWet) drawHatching(context, scale);
  const source = wipe && bitmapOf(SOURCE, frame);
  const split = [0, 0, Math.max(wipe * about.width, 1), about.height];
  if (source) context.drawImage(source, ...split, ...split);
  drawSelection(context);
  drawDrag(context);
  TOOLS[state.tool].draw?.(context, pointer.point);

  viewer.style.cursor = pointer.isSpaceHeld ? "grab" : (TOOLS[state.tool].cursor ?? "crosshair");
  const { status, revision } = result;
  Object.assign(viewer.dataset, { frame, status, revision, wet: isWet, camera: [scale, x, y] });
  const badge = BADGES[status];
  Object.assign($("#badge"), { hidden: !badge, value: badge ?? "" });
  $("#wipe").hidden = wipe === null;
  $("#wipe").style.left = `${x + scale * wipe * about.width}px`;
  fetchNearby();
}

function drawHatching(context, scale) {
  const pattern = context.createPattern(hatching.canvas, "repeat");
  pattern.setTransform(new DOMMatrix().scale(1 / scale));
  context.fillStyle = pattern;
  context.fillRect(0, 0, state.about.width, state.about.height);
}

$("#wipe").onpointerdown = (event) => $("#wipe").setPointerCapture(event.pointerId);
$("#wipe").onpointermove = (event) => {
  if (event.buttons) change({ wipe: clamp(pointOf(event)[0] / state.about.width, 0, 1) });
};

onChange(draw);
