// Opens the project that the address names.
import "./controls.js";
import "./panels/jobs.js";
import "./timeline.js";
import "./viewer.js";
import { call } from "./api.js";
import { $, counted, element } from "./dom.js";
import { onFiles, openAsProject, showNotes } from "./files.js";
import { unsent } from "./outbox.js";
import { change, goTo, onChange, route, state } from "./state.js";
import { toast } from "./toast.js";
import { addPaintings } from "./tools/picture.js";
import { watch } from "./watch.js";

const RETRY_MS = 1000;
const PICTURE = /\.(psd|exr|dpx|tga|tiff?|hei[cf]|avif)$/i; // that a browser may not know as one
const NARROW = "(width < 1000px)";

const isPicture = ({ type, name }) => /^image\/(?!gif)/.test(type) || PICTURE.test(name);

function take(files) {
  addPaintings(files.filter(isPicture));
  const other = files.find((file) => !isPicture(file));
  if (other) openAsProject(other, state.server);
}

function saving() {
  if (!state.trouble) return unsent() ? ["saving", "Saving"] : ["saved", "Saved"];
  const kept = unsent() ? ` Keeping ${counted(unsent(), "change")} to send.` : "";
  return ["waiting", state.trouble + kept];
}

onChange(() => {
  [$("#saved").dataset.state, $("#saved").value] = saving();
  $("#problem").hidden = !state.view.problem;
  $("#problem span").textContent = state.view.problem;
});

async function open() {
  try {
    change({ server: await call("GET", "server"), about: await call("GET", route) });
  } catch (error) {
    $("#saved").value = error.message;
    if (!error.final) return setTimeout(open, RETRY_MS);
    toast(error.message, { isError: true, lasts: 0 });
    return $("[data-command=back]").replaceWith(element("a", { href: "." }, "All projects"));
  }
  $("#name").textContent = state.about.name;
  document.title = `${state.about.name} · warpaint`;
  goTo(Number(location.hash.slice(1)) || 0);
  onFiles(take);
  showNotes();
  watch();
}

$("#panels").hidden = matchMedia(NARROW).matches;
open();
