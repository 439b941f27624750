// Short messages that go by themselves.
import { $, closer, element } from "./dom.js";

const NOTE_MS = 7000;
const ERROR_MS = 20000;
const MOST = 3;

export function toast(text, { isError = false, lasts = isError ? ERROR_MS : NOTE_MS } = {}) {
  const note = element(
    "div",
    { className: isError ? "toast error" : "toast" },
    element("span", {}, text),
    closer("Dismiss", () => note.remove()),
  );
  $("#toasts").append(note);
  if ($("#toasts").children.length > MOST) $("#toasts").firstChild.remove();
  if (lasts) setTimeout(() => note.remove(), lasts);
  return note;
}

export const complain = (error) => toast(error.message, { isError: true });
