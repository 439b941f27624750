// The tools by name. `begin` takes a press, and may return a drag with `move`, `end` and `draw`.
import { $, $$ } from "../dom.js";
import { change, onChange, state } from "../state.js";
import { brush, eraser, eyedropper } from "./brush.js";
import { brushSize } from "./options.js";
import { picture } from "./picture.js";
import { pin } from "./pin.js";
import { lasso, select } from "./select.js";

const PEN_ERASER = 32; // among a pointer's buttons

const hand = { cursor: "grab", hint: "Drag to pan. Scroll or pinch to zoom." };

export const TOOLS = { brush, eraser, eyedropper, picture, select, lasso, pin, hand };

export function toolFor({ altKey, buttons }) {
  if (state.tool !== "brush") return TOOLS[state.tool];
  if (buttons & PEN_ERASER) return eraser;
  return altKey ? eyedropper : brush;
}

export function takeTool(tool) {
  picture.apply();
  change({ tool });
}

onChange(() => {
  for (const option of $$("[data-tools]")) {
    option.hidden = !option.dataset.tools.split(" ").includes(state.tool);
  }
  $("#pixels").value = brushSize();
  $("#hint").textContent = TOOLS[state.tool].hint ?? "";
});
