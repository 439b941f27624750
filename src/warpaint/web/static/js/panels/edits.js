// The list of edits, what the renderer says of them, and the settings by which they are followed.
import { $, button, closer, element, fill } from "../dom.js";
import { act, unsent } from "../outbox.js";
import { goTo, onChange, state } from "../state.js";

export const PARTS = {
  keyframe: "Keyframe",
  "touch-up": "Touch-up",
  mask: "Mask",
  removal: "Removal",
  pins: "Pins",
};

const settings = $("#settings");

function row({ part, frame }) {
  const side = state.view.settings.invert_mask ? ", paint outside" : ", paint inside";
  const go = button(PARTS[part] + (part === "mask" ? side : ""), () => goTo(frame), {
    dataset: { part },
  });
  go.append(element("span", { className: "hint" }, `${frame}`));
  const remove = () => act({ type: "delete", part, frame });
  return element(
    "li",
    { dataset: { frame } },
    go,
    closer(`Delete the ${part} on frame ${frame}`, remove),
  );
}

onChange(() => {
  const { edits, notes, settings: values } = state.view;
  fill($("#edits"), [edits, values.invert_mask], () => edits.map(row));
  for (const item of $("#edits").children) item.ariaCurrent = +item.dataset.frame === state.frame;
  $("#empty").hidden = edits.length > 0;
  if (notes.length || !state.view.rendering) {
    fill($("#notes"), edits.length ? notes : [], (lines) =>
      lines.map((line) => element("p", {}, line)),
    );
  }
  for (const input of settings.elements) {
    if (input !== document.activeElement && !unsent()) input.value = values[input.name] ?? "";
  }
});

settings.onsubmit = (event) => event.preventDefault();
settings.onchange = ({ target }) => {
  const { name, value } = target;
  const given = name === "kind" ? value : Number(value);
  act({ type: "setting", name, value: value ? given : null });
  target.blur();
};
