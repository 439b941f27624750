// Prompts. One acts only when its button is pressed, and changes nothing until a picture is chosen.
import { $, button, closer, element, fill } from "../dom.js";
import { act, ask } from "../outbox.js";
import { goTo, onChange, pictureAddress, state } from "../state.js";

const SEEDS = 1e9;

const form = $("#prompt");

export const typedPrompt = () => form.elements.prompt.value.trim();

form.onsubmit = (event) => {
  event.preventDefault();
  const seed = Math.floor(Math.random() * SEEDS);
  if (typedPrompt()) ask({ type: "prompt", frame: state.frame, prompt: typedPrompt(), seed });
};

function variations(offer) {
  if (!offer) return [];
  const { frame, prompt, pictures } = offer;
  const choice = (picture, index) =>
    button(element("img", { src: pictureAddress(picture), alt: `Variation ${index + 1}` }), () => {
      act({ type: "painting", frame, picture });
      goTo(frame);
    });
  const heading = element(
    "li",
    {},
    element("span", {}, `Choose one as keyframe ${frame}: ${prompt}`),
    closer("Put these away", () => act({ type: "offer", frame, prompt: "", pictures: [] })),
  );
  return [
    element("ul", { className: "list" }, heading),
    element("div", { className: "variations" }, ...pictures.map(choice)),
  ];
}

onChange(() => {
  fill($("#offer"), state.view.offer, variations);
  if (state.server.prompts) return;
  $("#prompt button").disabled = true;
  $("#prompt .hint").textContent = "This server was installed without Stable Diffusion.";
});
