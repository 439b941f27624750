// A brush over a frame. Gradio provides element, props, watch and trigger.
// The server sets the value to {frame, picture, strokes}, and each stroke answers {frame, strokes}.

const UNDOS = 20;
// A shadow tree, which Gradio leaves alone when it renders the component again.
const root = element.querySelector(".easel").attachShadow({ mode: "open" });
root.innerHTML = props.markup;
const find = (selector) => root.querySelector(selector);
const canvas = find("canvas");
const pen = canvas.getContext("2d", { willReadFrequently: true });
let frame, stroke, latest, history = [];

async function decoded(url) {
  const image = Object.assign(new Image(), { src: url });
  await image.decode();
  return image;
}

async function show() {
  if (!props.value?.picture) return;
  const given = (latest = { ...props.value });
  props.value = null; // or the picture would travel back with every request
  const picture = await decoded(given.picture);
  const strokes = given.strokes && (await decoded(given.strokes));
  if (given !== latest) return;
  [frame, stroke, history] = [given.frame, null, []];
  [canvas.width, canvas.height] = [picture.width, picture.height];
  if (strokes) pen.drawImage(strokes, 0, 0);
  const shape = picture.width / picture.height;
  find(".frame").style.cssText = `aspect-ratio: ${shape}; width: min(100%, ${60 * shape}vh)`;
  find("img").replaceWith(Object.assign(picture, { alt: `Frame ${frame} of the video` }));
  find("#undo").disabled = true;
}

function send() {
  find("#undo").disabled = !history.length;
  props.value = { frame, strokes: canvas.toDataURL() };
  trigger("input");
}

// The whole stroke is drawn anew, so that translucent paint does not pile up along it.
function extend(event) {
  const scale = canvas.width / canvas.clientWidth;
  const [x, y] = [event.offsetX * scale, event.offsetY * scale];
  stroke.lineTo(x, y);
  stroke.lineTo(x + 0.01, y); // a click leaves a dot
  pen.putImageData(history.at(-1), 0, 0);
  pen.stroke(stroke);
}

canvas.onpointerdown = (event) => {
  if (event.button || !event.isPrimary || frame === undefined) return;
  canvas.setPointerCapture(event.pointerId);
  history = [...history.slice(1 - UNDOS), pen.getImageData(0, 0, canvas.width, canvas.height)];
  Object.assign(pen, {
    strokeStyle: find("#colour").value,
    lineWidth: Math.max(1, (find("#size").value ** 2 * canvas.width) / 5000),
    globalAlpha: find("#opacity").value / 100,
    globalCompositeOperation: find("#erase").checked ? "destination-out" : "source-over",
    lineCap: "round",
    lineJoin: "round",
  });
  stroke = new Path2D();
  extend(event);
};
canvas.onpointermove = (event) => stroke && event.isPrimary && extend(event);
canvas.onlostpointercapture = () => {
  if (stroke) send();
  stroke = null;
};
find("#undo").onclick = () => {
  pen.putImageData(history.pop(), 0, 0);
  send();
};

watch("value", show);
show();
