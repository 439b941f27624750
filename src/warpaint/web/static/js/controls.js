// Ties buttons and keys to their commands.
import { COMMANDS } from "./commands.js";
import { $, $$, element, fill, icon } from "./dom.js";
import { pointer } from "./gestures.js";
import { change, onChange, state } from "./state.js";

const GESTURES = [
  ["Pan", "Space+drag"],
  ["Zoom", "Scroll"],
  ["Take a colour while brushing", "Alt+click"],
];

const keyed = Object.values(COMMANDS).filter((command) => command.keys);
const written = (key) => key.replace("Arrow", "");

function run(command) {
  if (state.view && (command.enabled?.() ?? true)) command.run();
  change();
}

for (const button of $$("[data-command]")) {
  const name = button.dataset.command;
  const command = COMMANDS[name];
  const isIcon = !button.textContent && !command.text;
  if (command.label)
    button.title = command.label + (command.keys ? ` (${written(command.keys[0])})` : "");
  if (isIcon) button.ariaLabel = command.label;
  button.classList.toggle("icon", isIcon);
  button.onclick = () => run(command);
  onChange(() => {
    button.disabled = !(command.enabled?.() ?? true);
    if (command.pressed) button.ariaPressed = command.pressed();
    if (command.text) fill(button, command.text(), (text) => [text]);
    if (isIcon) fill(button, command.icon?.() ?? name, (shown) => [icon(shown)]);
  });
}

$("#keys dl").append(
  ...[...keyed.map(({ label, keys }) => [label, written(keys[0])]), ...GESTURES].map(
    ([label, key]) => element("div", {}, element("dt", {}, label), element("dd", {}, key)),
  ),
);

function keyOf({ key, ctrlKey, metaKey, shiftKey, altKey }) {
  const name = key === " " ? "Space" : key.replace(/^[a-z]$/, (letter) => letter.toUpperCase());
  if (!/^[A-Z]/.test(name) && !metaKey && ctrlKey <= altKey) return name; // AltGr may have typed it
  return `${ctrlKey || metaKey ? "Ctrl+" : ""}${altKey ? "Alt+" : ""}${shiftKey ? "Shift+" : ""}${name}`;
}

/** Text keeps its own keys, and so does a control that was reached by the keyboard. */
function isTaken(target, key) {
  if ($("dialog[open]") || target.matches("textarea")) return true;
  if (key.startsWith("Ctrl+")) return false;
  if (target.matches("select, [type=number]")) return true;
  return target.matches("a, button, input") && /^(Space|Enter|Arrow|Home|End)/.test(key);
}

addEventListener("keydown", (event) => {
  const key = event.key && keyOf(event);
  const command = keyed.find(({ keys }) => keys.includes(key));
  if (!command || isTaken(event.target, key)) return;
  event.preventDefault();
  if (key !== "Space") return run(command);
  if (!event.repeat) Object.assign(pointer, { isSpaceHeld: true, hasPanned: false });
  change();
});

// Held, the space bar pans. It plays only if it is let go without that.
addEventListener("keyup", (event) => {
  if (event.key !== " " || !pointer.isSpaceHeld) return;
  pointer.isSpaceHeld = false;
  if (pointer.hasPanned) change();
  else run(COMMANDS.play);
});

addEventListener("blur", () => {
  pointer.isSpaceHeld = false;
});

// After a click, keys go back to being shortcuts.
addEventListener("click", ({ detail, target }) => {
  if (detail && !target.closest("dialog")) target.closest("button, [type=range]")?.blur();
});
$("#options").onchange = ({ target }) => target.matches("select, [type=color]") && target.blur();
