// The export dialog, and the files that it has made.
import { call } from "../api.js";
import { $, $$, closer, element, fill } from "../dom.js";
import { ask } from "../outbox.js";
import { onChange, route, state } from "../state.js";
import { complain } from "../toast.js";
import { stir } from "../watch.js";
import { typedPrompt } from "./prompt.js";

const form = $("#export form");
const { what, format, quality, redraw } = form.elements;

export const downloadAddress = (id) => `api/${route}/exports/${id}`;

function showChoices() {
  for (const row of $$("[data-what]"))
    row.hidden = !row.dataset.what.split(" ").includes(what.value);
  $("#redraw").hidden ||= !typedPrompt();
  const formats = state.server.formats.filter((each) => what.value !== "layer" || each.alpha);
  fill(format, formats, () => formats.map(({ name, label }) => new Option(label, name)));
  quality.parentElement.hidden ||= !formats.find((each) => each.name === format.value)?.lossy;
}

export function openExport() {
  redraw.checked = false;
  $("#redraw q").textContent = typedPrompt();
  showChoices();
  $("#export").showModal();
}

form.onchange = showChoices;
form.onsubmit = ({ submitter }) => {
  if (!submitter.value) return;
  ask({
    type: "export",
    frame: state.frame,
    what: what.value,
    format: format.value,
    quality: quality.valueAsNumber,
    prompt: redraw.checked && !$("#redraw").hidden ? typedPrompt() : null,
  });
};

function row({ id, name, size, current }) {
  const megabytes = `${Math.max(size / 1e6, 0.1).toFixed(1)} MB`;
  const about = element(
    "div",
    {},
    element("a", { href: downloadAddress(id), download: name, className: "clipped" }, name),
    element(
      "span",
      { className: "hint" },
      current ? megabytes : `${megabytes}, of an earlier state`,
    ),
  );
  const remove = () => call("DELETE", `${route}/exports/${id}`).then(stir, complain);
  return element("li", {}, about, closer(`Delete ${name}`, remove));
}

onChange(() => {
  fill($("#exports"), state.view.exports, (files) => files.map(row));
  $("#exported").hidden = !state.view.exports.length;
});
