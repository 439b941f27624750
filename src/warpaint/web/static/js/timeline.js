// The timeline: thumbnails, edits, cuts, what is rendered, and where the look is weak.
import { $, button, cleared, element, fill } from "./dom.js";
import { isDraft } from "./frames.js";
import { PARTS } from "./panels/edits.js";
import { change, goTo, onChange, route, state } from "./state.js";

const THUMBNAIL = { width: 128, height: 80 }; // of each in the filmstrip, whatever the clip's shape
const BAR = 4; // CSS pixels, of the line that shows what is rendered
const GAP = 2;
const LABELLED_FROM = 0.06; // of the film: a shorter weak run has no room for its word

const timeline = $("#timeline");
const strip = element("img", { src: `api/${route}/filmstrip.jpg`, onload: () => change() });
let drawn = null;

const percent = (frames) => `${(100 * frames) / state.about.count}%`;
const across = ([start, stop]) => ({ left: percent(start), width: percent(stop - start) });
const colour = (name) => getComputedStyle(timeline).getPropertyValue(`--${name}`);

function drawStrip() {
  const { clientWidth: width, clientHeight } = $("#filmstrip");
  const { about, view } = state;
  const height = clientHeight - BAR - GAP;
  const context = cleared($("#filmstrip"));
  const thumbnails = strip.naturalWidth / THUMBNAIL.width;
  const tiles = Math.max(Math.round(width / ((height * about.width) / about.height)), 1);
  for (let tile = 0; thumbnails && tile < tiles; tile++) {
    const left = THUMBNAIL.width * Math.floor(((tile + 0.5) * thumbnails) / tiles);
    const place = [(tile * width) / tiles, 0, width / tiles - 1, height];
    context.drawImage(strip, left, 0, THUMBNAIL.width, THUMBNAIL.height, ...place);
  }
  context.scale(width / about.count, 1);
  let reached = 0;
  for (const [start, stop, name] of [...view.frames, [about.count, about.count, ""]]) {
    context.fillStyle = "#111113a0";
    context.fillRect(reached, 0, start - reached, height);
    context.fillStyle = colour(isDraft(name) ? "draft" : "rendered");
    context.fillRect(start, height + GAP, stop - start, BAR);
    reached = stop;
  }
}

function marks([edits, cuts, dissolves]) {
  const mark = ({ part, frame }) =>
    button(null, () => goTo(frame), {
      title: `${PARTS[part]} on frame ${frame}`,
      dataset: { part },
      style: { left: percent(frame + 0.5) },
    });
  const cut = (frame) => element("div", { className: "cut", style: { left: percent(frame) } });
  const dissolve = (run) => element("div", { className: "cut dissolve", style: across(run) });
  return [...dissolves.map(dissolve), ...cuts.map(cut), ...edits.map(mark)];
}

function weakRun([start, stop, frame]) {
  return button(stop - start > LABELLED_FROM * state.about.count && "Weak", () => goTo(frame), {
    title: `The look is weak here. Go to frame ${frame}, to paint it next.`,
    dataset: { frame },
    style: across([start, stop]),
  });
}

onChange(() => {
  const { view, frame } = state;
  const wanted = JSON.stringify([view.frames, timeline.clientWidth, innerHeight, strip.complete]);
  if (wanted !== drawn) drawStrip();
  drawn = wanted;
  fill($("#marks"), [view.edits, view.cuts, view.dissolves], marks);
  fill($("#weak"), view.weak, (runs) => runs.map(weakRun));
  $("#playhead").style.left = percent(frame + 0.5);
});

function scrub(event) {
  const { left, width } = timeline.getBoundingClientRect();
  goTo(((event.clientX - left) / width) * state.about.count - 0.5);
}

timeline.onpointerdown = (event) => {
  if (!state.view || event.target.closest("button")) return;
  timeline.setPointerCapture(event.pointerId);
  scrub(event);
};
timeline.onpointermove = (event) => {
  if (timeline.hasPointerCapture(event.pointerId)) scrub(event);
};
