// Keeps asking the server for its view of the project. An open stream would be one fewer of the
// six connections that a browser gives all of its tabs.
import { call } from "./api.js";
import { adopt, onPost, unsent } from "./outbox.js";
import { change, onChange, route, state } from "./state.js";

const BUSY_MS = 120;
const IDLE_MS = 1000;
const EAGER_MS = 1500; // for which it counts as busy after the user has done something

const listeners = [];
let wake = () => {};
let stirredAt = 0;
let toldFrame = null;

/** Unlike drawing, this goes on in a hidden tab. */
export const onView = (listen) => listeners.push(listen);

export function stir() {
  stirredAt = performance.now();
  wake();
}

async function refresh() {
  const playhead = state.playing || state.frame === toldFrame ? null : state.frame;
  const view = await call(
    "GET",
    `${route}/view${playhead === null ? "" : `?playhead=${playhead}`}`,
  );
  toldFrame = playhead ?? toldFrame;
  adopt();
  if (state.trouble && !unsent()) change({ trouble: null });
  if (JSON.stringify(view) === JSON.stringify(state.view)) return;
  change({ view });
  for (const listen of listeners) listen(view);
}

export async function watch() {
  for (;;) {
    await refresh().catch((error) => {
      toldFrame = null;
      change({ trouble: error.message });
    });
    const pause = (time) => new Promise((resolve) => setTimeout(resolve, time));
    const isBusy =
      state.view?.rendering ||
      state.view?.jobs.some((job) => ["waiting", "running"].includes(job.status)) ||
      performance.now() - stirredAt < EAGER_MS;
    const woken = new Promise((resolve) => {
      wake = resolve;
    });
    await pause(BUSY_MS);
    if (!isBusy || state.trouble) await Promise.race([woken, pause(IDLE_MS)]);
  }
}

onPost(stir);
onChange(() => !state.playing && !state.trouble && state.frame !== toldFrame && stir());
addEventListener("focus", () => {
  toldFrame = null;
  stir();
});
