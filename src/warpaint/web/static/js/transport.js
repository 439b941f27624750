// Playing, and the frame's number: in its box, and in the address for a reload to find.
import { $, counted } from "./dom.js";
import { resultAt } from "./frames.js";
import { change, goTo, onChange, state } from "./state.js";

const ADDRESS_MS = 300; // browsers limit how often the address may change

const box = $("#frame");
let request = 0;
let timer = null;

/** In a loop. It waits for pictures that are on their way, but not for rendering. */
export function play() {
  let due = performance.now();
  const step = (now) => {
    if (!state.playing) return;
    const interval = 1000 / state.about.fps;
    const steps = Math.floor((now - due) / interval);
    if (resultAt(state.frame).status === "loading") due = now - interval;
    else if (steps > 0) {
      due = steps > 3 ? now : due + steps * interval;
      change({ frame: (state.frame + (steps > 3 ? 1 : steps)) % state.about.count });
    }
    request = requestAnimationFrame(step);
  };
  cancelAnimationFrame(request);
  change({ playing: !state.playing });
  request = requestAnimationFrame(step);
}

export function goToEdit(direction) {
  const frames = state.view.edits.map((edit) => edit.frame);
  const beyond = frames.filter((frame) => (frame - state.frame) * direction > 0);
  goTo(beyond.at(direction > 0 ? 0 : -1) ?? (direction > 0 ? state.about.count : 0));
}

box.onchange = () => {
  if (box.value) goTo(box.valueAsNumber);
  box.value = state.frame;
};
box.addEventListener("keydown", (event) => event.key === "Enter" && box.blur());

function noteInAddress() {
  timer = null;
  history.replaceState(null, "", `#${state.frame}`);
}

onChange(() => {
  const { frame, about, playing } = state;
  if (document.activeElement !== box) box.value = frame;
  $("#length").textContent =
    `${(frame / about.fps).toFixed(2)} s · ${counted(about.count, "frame")}`;
  if (playing || timer || location.hash === `#${frame}`) return;
  timer = setTimeout(noteInAddress, ADDRESS_MS);
});
