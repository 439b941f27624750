// All that the user does goes through here, in order. An action stays in the browser's storage
// until the server has it on disk, and the server counts it once however often it is sent.
import { call } from "./api.js";
import { change, route } from "./state.js";
import { complain } from "./toast.js";

const RETRY_MS = 1000;
const MAY_PASS = [403, 404]; // the server may have been started on another folder, say
const PREFIX = `warpaint/${route}/`;

const queue = [];
const listeners = [];
const known = new Set();
let isSending = false;
let lastTime = 0;

/** It hears "queued", and then "sent" or "refused", each with the entry. */
export const onPost = (listen) => listeners.push(listen);
export const unsent = () => queue.length;

export function newId() {
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

export const act = (action) => post("actions", action, true);

/** A job that is not `kept` is forgotten on a reload, so that it never starts unseen. */
export const ask = (job, { kept = false } = {}) => post("jobs", job, kept);

function post(path, message, kept) {
  const entry = { path, body: { id: newId(), ...message } };
  lastTime = Math.max(Date.now(), lastTime + 1);
  const key = `${PREFIX}${lastTime}-${entry.body.id}`;
  try {
    if (kept) localStorage.setItem(key, JSON.stringify(entry));
    entry.key = kept && key;
    known.add(key);
  } catch {
    // The storage is full or forbidden, so leaving the page will ask first.
  }
  enqueue(entry);
}

/** An entry may have a `prepare`, such as an upload, which comes before its own request. */
export function enqueue(entry) {
  queue.push(entry);
  tell("queued", entry);
  flush();
}

/** Take up what an earlier page, or another tab, has not yet sent. */
export function adopt() {
  for (const key of storedKeys().sort()) {
    const text = !known.has(key) && localStorage.getItem(key);
    known.add(key);
    if (text) enqueue({ ...JSON.parse(text), key });
  }
}

function storedKeys() {
  try {
    return Object.keys(localStorage).filter((key) => key.startsWith(PREFIX));
  } catch {
    return [];
  }
}

function tell(news, entry) {
  for (const listen of listeners) listen(news, entry);
  change();
}

async function flush() {
  if (isSending) return;
  isSending = true;
  while (queue.length) {
    const [entry] = queue;
    try {
      await entry.prepare?.(entry.body);
      entry.answer = await call("POST", `${route}/${entry.path}`, entry.body);
      settle(entry, "sent");
    } catch (error) {
      if (error.final && !MAY_PASS.includes(error.status)) {
        complain(error);
        settle(entry, "refused");
      } else {
        change({ trouble: error.message });
        await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
      }
    }
  }
  isSending = false;
}

function settle(entry, news) {
  queue.shift();
  if (entry.key) localStorage.removeItem(entry.key);
  change({ trouble: null });
  tell(news, entry);
}

addEventListener("beforeunload", (event) => {
  if (queue.some((entry) => !entry.key)) event.preventDefault();
});
