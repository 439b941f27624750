// The start screen.
import { call } from "./api.js";
import { $, closer, counted, element } from "./dom.js";
import { choose, editorAddress, enter, onFiles, openAsProject } from "./files.js";
import { complain } from "./toast.js";

const server = call("GET", "server");
const when = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

function card({ id, name, count, width, height, time }) {
  const remove = () =>
    confirm(`Delete ${name}, with its paint and its exports? This cannot be undone.`) &&
    call("DELETE", `projects/${id}`).then(list, complain);
  const link = element(
    "a",
    { href: editorAddress(id) },
    element("img", { src: `api/projects/${id}/poster.jpg`, alt: "", loading: "lazy" }),
    element("strong", { className: "clipped" }, name),
    element("span", { className: "hint" }, `${counted(count, "frame")}, ${width} × ${height}`),
    element("span", { className: "hint" }, when.format(1000 * time)),
  );
  return element("li", {}, link, closer(`Delete ${name}`, remove));
}

async function list() {
  const { max_upload, key } = await server;
  $("#limit").textContent = `Files may have up to ${max_upload.toLocaleString("en")} MB.`;
  $("#key code").textContent = key;
  const projects = await call("GET", "projects");
  $("#projects").replaceChildren(...projects.map(card));
  $("#heading").hidden = !projects.length;
  $("#key").hidden = !(key && projects.length);
}

const open = async ([file]) => openAsProject(file, await server);

onFiles(open);
$("#open").onclick = () => choose(open);
$("#demo").onclick = () => call("POST", "demo", undefined, { timeout: 0 }).then(enter, complain);
addEventListener("pageshow", (event) => event.persisted && list().catch(complain));
list().catch(complain);
