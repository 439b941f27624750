// The bar of tool options. A reload finds them as they were.
import { $ } from "../dom.js";
import { change } from "../state.js";

const KEY = "warpaint-options";
const REMEMBERED = ["colour", "size", "softness", "opacity"];

const form = $("#options");

export const options = form.elements;
export const brushSize = () => Math.round(2 ** options.size.valueAsNumber);
export const chosenLayer = () => options.layer.value || null;

export function setOption(name, value) {
  options[name].value = value;
  form.oninput();
}

form.oninput = () => {
  const values = REMEMBERED.map((name) => [name, options[name].value]);
  sessionStorage.setItem(KEY, JSON.stringify(values));
  change();
};

for (const [name, value] of JSON.parse(sessionStorage.getItem(KEY) ?? "[]")) {
  options[name].value = value;
}
