// Paint that the server has not rendered yet. This is only a likeness: the server paints it for real.
import { context2d } from "./dom.js";
import { bitmapOf, SOURCE } from "./frames.js";
import { onPost } from "./outbox.js";
import { drawPlaced } from "./overlays.js";
import { state } from "./state.js";

const done = []; // this page's actions, less those that it has undone
let undone = [];
let scratch = null;

onPost((news, entry) => {
  if (entry.path !== "actions") return;
  const { type } = entry.body;
  if (news === "refused") entry.isDry = true;
  if (news !== "queued" || type === "offer") return;
  if (type === "undo") undone.push(...done.splice(-1));
  else if (type === "redo") done.push(...undone.splice(-1));
  else {
    done.push(entry);
    undone = [];
  }
});

/** On top of a picture of the work at some revision. Returns whether there was any. */
export function drawWet(context, frame, revision) {
  let isWet = false;
  for (const entry of done) {
    const action = entry.body;
    if (entry.isDry || action.frame !== frame) continue;
    entry.isDry = entry.answer?.revision <= revision;
    if (entry.isDry || !["stroke", "picture"].includes(action.type)) continue;
    if (action.type === "stroke") drawStroke(context, action);
    else drawPlaced(context, action);
    isWet = true;
  }
  return isWet;
}

export function drawStroke(context, { points, size, softness, opacity, colour, frame }) {
  const { width, height } = context.canvas;
  if (scratch?.canvas.width !== width || scratch.canvas.height !== height) {
    scratch = context2d(width, height);
  }
  const transform = context.getTransform();
  scratch.reset();
  scratch.setTransform(transform);
  scratch.clip(new Path2D(`M0 0h${state.about.width}v${state.about.height}H0z`));
  Object.assign(scratch, { lineCap: "round", strokeStyle: colour ?? "#000" });
  points.forEach(([x, y, pressure], index) => {
    const [fromX, fromY] = points[Math.max(index - 1, 0)];
    scratch.lineWidth = Math.max(size * pressure * (1 - softness / 2), 1);
    scratch.beginPath();
    scratch.moveTo(fromX, fromY);
    scratch.lineTo(x + 0.01, y);
    scratch.stroke();
  });
  const source = !colour && bitmapOf(SOURCE, frame);
  scratch.globalCompositeOperation = "source-in";
  if (source) scratch.drawImage(source, 0, 0);
  context.save();
  context.resetTransform();
  context.globalAlpha = opacity;
  const blur = (transform.a * size * softness) / 8;
  if (colour && blur > 1) context.filter = `blur(${blur}px)`;
  context.drawImage(scratch.canvas, 0, 0);
  context.restore();
}
