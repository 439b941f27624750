// Pictures from outside: a painting that finds its frame, or any picture placed by its corners.
import { upload } from "../api.js";
import { act, enqueue, newId } from "../outbox.js";
import { drawHandle, drawLine, drawPlaced, handleAt, pictureNamed } from "../overlays.js";
import { change, route, state } from "../state.js";
import { complain } from "../toast.js";
import { chosenLayer } from "./options.js";

const START_SIZE = 0.4; // of the frame

let placing = null; // its `picture`, and its `corners` once it has loaded

const stored = async (file) => (await upload(`${route}/pictures`, file, state.server)).picture;

export function addPaintings(files) {
  for (const file of files) {
    enqueue({
      path: "jobs",
      body: { type: "find", id: newId(), frame: state.frame, name: file.name },
      async prepare(body) {
        body.picture ??= await stored(file);
      },
    });
  }
}

export function beginPlacing(name) {
  picture.apply();
  placing = { picture: name };
  change({ tool: "picture", playing: false });
}

export const placeFile = ([file]) => stored(file).then(beginPlacing, complain);
export const isPlacing = () => Boolean(placing);

export function fillFrame() {
  const image = pictureNamed(placing.picture);
  if (image) placing.corners = centred(image, Math.max);
}

/** `scaled` is given the scales at which it would be as wide and as high as the frame. */
function centred({ naturalWidth, naturalHeight }, scaled) {
  const { width, height } = state.about;
  const scale = scaled(width / naturalWidth, height / naturalHeight);
  return [
    [-1, -1],
    [1, -1],
    [1, 1],
    [-1, 1],
  ].map(([x, y]) => [
    (width + x * scale * naturalWidth) / 2,
    (height + y * scale * naturalHeight) / 2,
  ]);
}

function isConvex(corners) {
  const turns = corners.map(([x, y], index) => {
    const [next, after] = [1, 2].map((step) => corners[(index + step) % 4]);
    return Math.sign((next[0] - x) * (after[1] - y) - (next[1] - y) * (after[0] - x));
  });
  return turns.every((turn) => turn === 1);
}

export const picture = {
  hint: "Drag its corners, or the whole picture, and then press Enter.",
  cursor: "move",
  begin(start) {
    const [own, before] = [placing, placing?.corners];
    if (!before) return null;
    const held = handleAt(before, start);
    return {
      move([x, y]) {
        const corners = before.map((corner) =>
          held && held !== corner ? corner : [corner[0] + x - start[0], corner[1] + y - start[1]],
        );
        if (isConvex(corners)) own.corners = corners;
      },
    };
  },
  draw(context) {
    const image = placing && pictureNamed(placing.picture);
    if (!image) return;
    placing.corners ??= centred(image, (...scales) => START_SIZE * Math.min(...scales));
    drawPlaced(context, placing);
    drawLine(context, placing.corners, { closed: true });
    for (const corner of placing.corners) drawHandle(context, corner);
  },
  apply() {
    if (placing?.corners)
      act({ type: "picture", frame: state.frame, layer: chosenLayer(), ...placing });
    picture.cancel();
  },
  cancel() {
    if (placing) change({ tool: "brush" });
    placing = null;
  },
};

addEventListener("pagehide", picture.apply);
