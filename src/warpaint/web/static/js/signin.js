// The dialog that asks for the server's password.
import { element } from "./dom.js";

let pending = null;

/** Resolves once `submit` has accepted what was typed. All who ask meanwhile share one dialog. */
export function signIn(submit) {
  pending ??= new Promise((resolve) => ask(submit, resolve)).finally(() => {
    pending = null;
  });
  return pending;
}

function ask(submit, done) {
  const password = element("input", { type: "password", name: "password", required: true });
  const key = element("input", {
    type: "text",
    name: "key",
    autocomplete: "off",
    placeholder: "optional",
  });
  const error = element("p", { className: "error", role: "alert" });
  const form = element(
    "form",
    {},
    element("h2", {}, "Sign in to warpaint"),
    element("label", {}, "Password", password),
    element("label", { title: "Your start screen in another browser shows it." }, "Your key", key),
    error,
    element("button", { className: "primary" }, "Sign in"),
  );
  const dialog = element("dialog", { id: "sign-in", onclose: () => dialog.showModal() }, form);
  form.onsubmit = async (event) => {
    event.preventDefault();
    try {
      await submit({ password: password.value, key: key.value });
      dialog.remove();
      done();
    } catch (failure) {
      error.textContent = failure.message;
    }
  };
  document.body.append(dialog);
  dialog.showModal();
}
