// Shapes that tools draw over the picture. Lines and handles keep their size at any zoom.
import { camera } from "./camera.js";
import { element } from "./dom.js";
import { change, pictureAddress } from "./state.js";

const HANDLE = 6; // CSS pixels of radius
const GRIP = 20; // the same, within which a finger catches it
const CELLS = 16; // along each side of a picture in perspective

const images = new Map();

/** One of the project's pictures, once it has loaded. */
export function pictureNamed(name) {
  if (!images.has(name)) {
    const settled = { onload: () => change(), onerror: () => images.delete(name) };
    images.set(name, element("img", { src: pictureAddress(name), ...settled }));
  }
  return images.get(name).complete && images.get(name).naturalWidth ? images.get(name) : null;
}

function outline(context, path) {
  for (const [strokeStyle, width] of [
    ["#000a", 3],
    ["#fff", 1.25],
  ]) {
    Object.assign(context, { strokeStyle, lineWidth: width / camera().scale });
    context.stroke(path);
  }
}

export function drawLine(context, points, { closed = false } = {}) {
  outline(context, new Path2D(`M${points.join("L")}${closed ? "z" : ""}`));
}

export function drawCircle(context, [x, y], radius) {
  const path = new Path2D();
  path.arc(x, y, radius, 0, 2 * Math.PI);
  outline(context, path);
}

export const drawHandle = (context, point) => drawCircle(context, point, HANDLE / camera().scale);

/** In CSS pixels. */
export const apart = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]) * camera().scale;

export function handleAt(handles, point) {
  const near = handles.filter((handle) => apart(handle, point) < GRIP);
  return near.sort((a, b) => apart(a, point) - apart(b, point))[0];
}

/** A canvas has no perspective, so the picture goes down as a grid of parallelograms. */
export function drawPlaced(context, { picture, corners }) {
  const image = pictureNamed(picture);
  if (!image) return;
  const place = fromSquare(corners);
  const [width, height] = [image.naturalWidth / CELLS, image.naturalHeight / CELLS];
  for (let cell = 0; cell < CELLS ** 2; cell++) {
    const [column, row] = [cell % CELLS, Math.floor(cell / CELLS)];
    const [[x, y], right, down] = [
      [0, 0],
      [1, 0],
      [0, 1],
    ].map(([across, below]) => place((column + across) / CELLS, (row + below) / CELLS));
    context.save();
    context.transform(right[0] - x, right[1] - y, down[0] - x, down[1] - y, x, y);
    context.drawImage(image, column * width, row * height, width, height, -0.03, -0.03, 1.06, 1.06);
    context.restore();
  }
}

/** The homography from the unit square to four corners. */
function fromSquare([a, b, c, d]) {
  const cross = (p, q) => p[0] * q[1] - p[1] * q[0];
  const [first, second] = [b, d].map((corner) => [corner[0] - c[0], corner[1] - c[1]]);
  const skew = [0, 1].map((axis) => a[axis] - b[axis] + c[axis] - d[axis]);
  const [g, h] = [cross(skew, second), cross(first, skew)].map((n) => n / cross(first, second));
  return (u, v) =>
    [0, 1].map(
      (axis) =>
        (a[axis] * (1 - u - v) + b[axis] * (1 + g) * u + d[axis] * (1 + h) * v) /
        (g * u + h * v + 1),
    );
}
