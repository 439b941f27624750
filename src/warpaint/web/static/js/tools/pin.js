// Pins: drag a point of a mark to where it belongs.
import { ask } from "../outbox.js";
import { drawHandle, drawLine, handleAt } from "../overlays.js";
import { state } from "../state.js";

function pinsInView() {
  return state.view.edits.find((edit) => edit.pins && edit.frame === state.frame)?.pins ?? [];
}

function drawPin(context, ends) {
  drawLine(context, ends);
  drawHandle(context, ends[1]);
}

export const pin = {
  hint: "Drag a point of a mark to where it belongs. A second pin turns and scales it.",
  begin(start) {
    const { frame } = state;
    const shows =
      handleAt(
        pinsInView().map((ends) => ends[1]),
        start,
      ) ?? start;
    let belongs = shows;
    return {
      move(point) {
        belongs = point;
      },
      end: () => ask({ type: "pin", frame, shows, belongs }, { kept: true }),
      draw: (context) => drawPin(context, [shows, belongs]),
    };
  },
  draw(context) {
    for (const ends of pinsInView()) drawPin(context, ends);
  },
};
