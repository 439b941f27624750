// Making elements. Text only ever becomes a text node, so nothing that a user names is markup.
const SVG = "http://www.w3.org/2000/svg";

export const $ = (selector) => document.querySelector(selector);
export const $$ = (selector) => [...document.querySelectorAll(selector)];

export function element(tag, { dataset, style, ...properties } = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  Object.assign(made.dataset, dataset);
  Object.assign(made.style, style);
  made.append(...children.filter(Boolean));
  return made;
}

export const button = (text, onclick, properties = {}) =>
  element("button", { type: "button", onclick, ...properties }, text);

export function icon(name) {
  const [svg, use] = ["svg", "use"].map((tag) => document.createElementNS(SVG, tag));
  use.setAttribute("href", `icons.svg#${name}`);
  svg.append(use);
  return svg;
}

export const closer = (label, onclick) =>
  button(icon("close"), onclick, { className: "icon", title: label, ariaLabel: label });

const shown = new WeakMap();

/** Make a parent's children anew only if their data differ, or a click under way would be lost. */
export function fill(parent, data, make) {
  const text = JSON.stringify(data);
  if (shown.get(parent) === text) return;
  shown.set(parent, text);
  parent.replaceChildren(...make(data));
}

export function context2d(width, height) {
  return element("canvas", { width, height }).getContext("2d");
}

/** A canvas's context, cleared, in CSS pixels, and as sharp as the screen. */
export function cleared(canvas) {
  const size = [canvas.clientWidth, canvas.clientHeight];
  const [width, height] = size.map((side) => Math.round(side * devicePixelRatio));
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  const context = canvas.getContext("2d");
  context.reset();
  context.scale(devicePixelRatio, devicePixelRatio);
  return context;
}

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
export const counted = (number, thing) => `${number} ${thing}${number === 1 ? "" : "s"}`;
