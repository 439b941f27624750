// Everything that a button or a key does. A button names its command in `data-command`.
import { call } from "./api.js";
import { actualSize, camera, fit, isFitted, zoom } from "./camera.js";
import { $ } from "./dom.js";
import { choose } from "./files.js";
import { act, ask, unsent } from "./outbox.js";
import { openExport } from "./panels/export.js";
import { change, goTo, route, state } from "./state.js";
import { complain } from "./toast.js";
import { options, setOption } from "./tools/options.js";
import { addPaintings, fillFrame, isPlacing, picture, placeFile } from "./tools/picture.js";
import { takeTool } from "./tools/toolbox.js";
import { goToEdit, play } from "./transport.js";
import { stir } from "./watch.js";

const SIZE_STEP = 0.3; // doublings
const ZOOM_STEP = 1.5;
const JUMP = 10; // frames

const tool = (name, label, key) => ({
  label,
  keys: [key],
  run: () => takeTool(name),
  pressed: () => state.tool === name,
});

const isSelected = () => state.view.selection?.frame === state.frame;
const onSelection = (action) => ({ run: () => act(action()), enabled: isSelected });

const step = (label, key, frames) => ({
  label,
  keys: [key],
  run: () => goTo(state.frame + frames),
});
const resize = (by) => () => setOption("size", options.size.valueAsNumber + by);
const pause = (paused) => call("PUT", `${route}/paused`, { paused }).then(stir, complain);

/** It goes to the frame that it changes, so that nothing is undone out of sight. */
const travel = (type, label, keys) => ({
  label,
  keys,
  enabled: () => Boolean(state.view[type] || unsent() || isPlacing()),
  run() {
    if (isPlacing()) return picture.cancel();
    const isKnown = !unsent() && state.view[type]?.frame != null;
    if (isKnown) goTo(state.view[type].frame);
    act({ type });
  },
});

function deleteHere() {
  const edit = state.view.edits.findLast((each) => each.frame === state.frame);
  if (edit) act({ type: "delete", part: edit.part, frame: edit.frame });
}

function goToWeak() {
  const frames = state.view.weak.map((run) => run[2]);
  if (frames.length) goTo(frames.find((frame) => frame > state.frame) ?? frames[0]);
}

function renderingText() {
  const { paused, rendering, problem } = state.view;
  if (paused || problem) return paused ? "Paused" : "Stopped";
  return rendering ? "Rendering" : "Up to date";
}

export const COMMANDS = {
  brush: tool("brush", "Brush", "B"),
  eraser: tool("eraser", "Eraser", "E"),
  eyedropper: tool("eyedropper", "Eyedropper", "I"),
  picture: { ...tool("picture", "Place a picture", "O"), run: () => choose(placeFile) },
  select: tool("select", "Select a thing", "W"),
  lasso: tool("lasso", "Lasso", "L"),
  pin: tool("pin", "Pin", "P"),
  hand: tool("hand", "Pan", "H"),
  smaller: { label: "Smaller brush", keys: ["["], run: resize(-SIZE_STEP) },
  larger: { label: "Larger brush", keys: ["]"], run: resize(SIZE_STEP) },
  undo: travel("undo", "Undo", ["Ctrl+Z"]),
  redo: travel("redo", "Redo", ["Ctrl+Shift+Z", "Ctrl+Y"]),
  apply: { label: "Place the picture", keys: ["Enter"], run: picture.apply, enabled: isPlacing },
  escape: {
    label: "Cancel or deselect",
    keys: ["Escape", "Ctrl+D"],
    run: () => (isPlacing() ? picture.cancel() : state.view.selection && act({ type: "deselect" })),
  },
  fill: { run: fillFrame, enabled: isPlacing },
  deselect: onSelection(() => ({ type: "deselect" })),
  invert: {
    label: "Invert the selection",
    keys: ["Shift+I"],
    run: () => ask({ type: "select", frame: state.frame, mode: "invert" }, { kept: true }),
    enabled: isSelected,
  },
  delete: { label: "Delete this frame's edit", keys: ["Delete", "Backspace"], run: deleteHere },
  recolour: onSelection(() => ({ type: "recolour", colour: options.colour.value })),
  remove: onSelection(() => ({ type: "remove" })),
  inside: onSelection(() => ({ type: "mask", invert: false })),
  outside: onSelection(() => ({ type: "mask", invert: true })),
  play: {
    label: "Play",
    keys: ["Space", "K"],
    run: play,
    icon: () => (state.playing ? "pause" : "play"),
  },
  backward: step("Previous frame", "ArrowLeft", -1),
  forward: step("Next frame", "ArrowRight", 1),
  rewind: step("Ten frames back", "Shift+ArrowLeft", -JUMP),
  skip: step("Ten frames on", "Shift+ArrowRight", JUMP),
  first: step("First frame", "Home", -Infinity),
  last: step("Last frame", "End", Infinity),
  previous: { label: "Previous edit", keys: ["ArrowUp"], run: () => goToEdit(-1) },
  next: { label: "Next edit", keys: ["ArrowDown"], run: () => goToEdit(1) },
  weak: { label: "Next weak frame", keys: ["N"], run: goToWeak },
  cut: {
    label: "Cut before this frame",
    keys: ["Shift+C"],
    run: () => act({ type: "cut", frame: state.frame }),
    enabled: () => state.frame > 0,
    pressed: () => state.view.cuts.includes(state.frame),
  },
  wipe: {
    label: "Compare with the source",
    keys: ["C"],
    run: () => change({ wipe: state.wipe === null ? 0.5 : null }),
    pressed: () => state.wipe !== null,
  },
  closer: { label: "Zoom in", keys: ["+", "="], run: () => zoom(ZOOM_STEP) },
  further: { label: "Zoom out", keys: ["-"], run: () => zoom(1 / ZOOM_STEP) },
  fit: { label: "Fit", keys: ["0"], run: fit },
  actual: { label: "Actual size", keys: ["1"], run: actualSize },
  zoom: {
    label: "Fit, or show at actual size",
    run: () => (isFitted() ? actualSize() : fit()),
    text: () => `${Math.round(100 * camera().scale * devicePixelRatio)}%`,
  },
  rendering: {
    label: "Pause or resume rendering",
    run: () => pause(!state.view.paused),
    text: renderingText,
  },
  retry: { run: () => pause(false) },
  painting: { run: () => choose(addPaintings, { multiple: true }) },
  frame: { run: () => ask({ type: "export", what: "frame", frame: state.frame }) },
  suggest: { run: () => ask({ type: "suggest" }) },
  export: { label: "Export", keys: ["Ctrl+E"], run: openExport },
  panels: {
    label: "Show or hide the panels",
    keys: ["F"],
    run: () => $("#panels").toggleAttribute("hidden"),
    pressed: () => !$("#panels").hidden,
  },
  keys: { label: "Keyboard shortcuts", keys: ["?"], run: () => $("#keys").showModal() },
  back: { label: "All projects", run: () => location.assign(".") },
};
