// Files that are dropped, pasted or chosen, and making a project of one.
import { upload } from "./api.js";
import { $ } from "./dom.js";
import { complain, toast } from "./toast.js";

const NOTES = "warpaint-notes"; // from making a project, for the editor to show

export function onFiles(take) {
  const showTarget = (shown) => document.body.classList.toggle("dropping", shown);
  addEventListener("dragover", (event) => {
    event.preventDefault();
    showTarget(event.dataTransfer.types.includes("Files"));
  });
  addEventListener("dragleave", () => showTarget(false));
  for (const type of ["drop", "paste"]) {
    addEventListener(type, (event) => {
      const { files } = event.dataTransfer ?? event.clipboardData;
      showTarget(false);
      if (files.length || type === "drop") event.preventDefault();
      if (files.length) take([...files]);
    });
  }
}

export function choose(take, { multiple = false } = {}) {
  const input = Object.assign($("#file"), { multiple, value: "" });
  input.onchange = () => input.files.length && take([...input.files]);
  input.click();
}

export const editorAddress = (id) => `editor.html?${new URLSearchParams({ project: id })}`;

export function enter({ id, notes }) {
  sessionStorage.setItem(NOTES, JSON.stringify(notes));
  location.assign(editorAddress(id));
}

export function showNotes() {
  for (const note of JSON.parse(sessionStorage.getItem(NOTES) ?? "[]")) toast(note);
  sessionStorage.removeItem(NOTES);
}

export async function openAsProject(file, server) {
  const note = toast(`Uploading ${file.name}`, { lasts: 0 });
  const report = (share) => {
    note.firstChild.textContent =
      share < 1 ? `Uploading ${file.name}: ${Math.floor(100 * share)}%` : `Reading ${file.name}`;
  };
  await upload("projects", file, server, report).then(enter, complain);
  note.remove();
}
