// The brush, the eraser and the eyedropper.
import { context2d } from "../dom.js";
import { resultAt } from "../frames.js";
import { act } from "../outbox.js";
import { drawCircle } from "../overlays.js";
import { state } from "../state.js";
import { drawStroke, drawWet } from "../wet.js";
import { brushSize, chosenLayer, options, setOption } from "./options.js";

const MOST_POINTS = 2000; // of one action; a longer stroke goes on in another
const SPACING = 0.08; // of the brush's size

function stroking({ erases }) {
  const dab = (point, event) => [
    ...point,
    event.pointerType === "pen" ? Math.round(100 * event.pressure) / 100 : 1,
  ];
  return {
    begin(point, event) {
      const stroke = {
        type: "stroke",
        frame: state.frame,
        layer: chosenLayer(),
        points: [dab(point, event)],
        size: brushSize(),
        softness: options.softness.valueAsNumber,
        opacity: options.opacity.valueAsNumber,
        colour: erases ? null : options.colour.value,
      };
      return {
        move(next, moved) {
          const [x, y] = stroke.points.at(-1);
          if (Math.hypot(next[0] - x, next[1] - y) < Math.max(SPACING * stroke.size, 0.5)) return;
          if (stroke.points.length === MOST_POINTS) {
            act(stroke);
            stroke.points = stroke.points.slice(-1);
          }
          stroke.points.push(dab(next, moved));
        },
        end: () => act(stroke),
        draw: (context) => stroke.frame === state.frame && drawStroke(context, stroke),
      };
    },
    draw: (context, point) => point && drawCircle(context, point, brushSize() / 2),
  };
}

export const brush = stroking({ erases: false });
export const eraser = stroking({ erases: true });

function pick([x, y]) {
  const { bitmap, revision } = resultAt(state.frame);
  if (!bitmap) return;
  const pixel = context2d(1, 1);
  pixel.translate(-Math.floor(x), -Math.floor(y));
  pixel.drawImage(bitmap, 0, 0);
  drawWet(pixel, state.frame, revision);
  const [red, green, blue, alpha] = pixel.getImageData(0, 0, 1, 1).data;
  const digits = [red, green, blue].map((level) => level.toString(16).padStart(2, "0"));
  if (alpha) setOption("colour", `#${digits.join("")}`);
}

export const eyedropper = {
  hint: "Click the picture to take its colour.",
  begin(point) {
    pick(point);
    return { move: pick };
  },
};
