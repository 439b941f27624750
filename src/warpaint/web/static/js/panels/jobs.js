// Jobs that wait or run, and what happens here when one that this page asked for is over.
import { call } from "../api.js";
import { $, button, counted, element } from "../dom.js";
import { ask, onPost } from "../outbox.js";
import { goTo, onChange, route, state } from "../state.js";
import { complain, toast } from "../toast.js";
import { beginPlacing } from "../tools/picture.js";
import { onView, stir } from "../watch.js";
import { downloadAddress } from "./export.js";

const QUICK = ["select", "pin", "find"]; // these are asked for again if a restart loses them

const asked = new Map();
const cards = new Map();
let open = []; // the jobs that were not over in the last view

const isOpen = (job) => ["waiting", "running"].includes(job.status);

onPost((news, { path, body }) => news === "queued" && path === "jobs" && asked.set(body.id, body));

function conclude({ status, label, note, frame, place, download }) {
  if (status === "failed") toast(note, { isError: true });
  if (status === "cancelled") toast(`Cancelled: ${label}`);
  if (status !== "done") return;
  if (note) toast(note);
  if (frame !== undefined) goTo(frame);
  if (place) beginPlacing(place);
  if (download) element("a", { href: downloadAddress(download), download: "" }).click();
}

onView(({ jobs }) => {
  const wasOpen = new Set(open.map((job) => job.id));
  for (const job of jobs.filter((each) => !isOpen(each))) {
    if (asked.delete(job.id) || (wasOpen.has(job.id) && job.status === "failed")) conclude(job);
  }
  for (const { id, label } of open.filter((old) => !jobs.some((job) => job.id === old.id))) {
    if (QUICK.includes(asked.get(id)?.type)) ask(asked.get(id), { kept: true });
    else toast(`The server was restarted before this was done: ${label}`, { isError: true });
  }
  open = jobs.filter(isOpen);
});

function card({ id, label }) {
  const cancel = () => call("DELETE", `${route}/jobs/${id}`).then(stir, complain);
  const name = element("strong", { className: "clipped", title: label }, label);
  const parts = [
    button("Cancel", cancel),
    element("p", { className: "hint" }),
    element("progress"),
  ];
  return $("#jobs").appendChild(element("li", {}, name, ...parts));
}

onChange(() => {
  const jobs = state.view.jobs.filter(isOpen);
  for (const [id, item] of cards) {
    if (!jobs.some((job) => job.id === id) && cards.delete(id)) item.remove();
  }
  for (const job of jobs) {
    if (!cards.has(job.id)) cards.set(job.id, card(job));
    const [, , note, bar] = cards.get(job.id).children;
    const waiting = job.ahead ? `Waiting, behind ${counted(job.ahead, "job")}.` : "Starting.";
    note.textContent = job.status === "waiting" ? waiting : job.note;
    bar.hidden = job.status === "waiting";
    if (job.progress !== null) bar.value = job.progress;
  }
});
