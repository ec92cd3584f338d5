// Asks for a session's model.

import { call } from "./api.js";
import { tag } from "./dom.js";
import { button, field, guarded, modal } from "./widgets.js";

/**
 * @param {string} path the session's
 * @param {string} [value] its present model
 */
export function changeModel(path, value) {
  const input = tag("input", { value, placeholder: "The default", spellcheck: "false" });
  const complaint = tag("p.complaint.bad", { role: "alert" });
  const onsubmit = guarded(async () => {
    try {
      await call("PUT", `${path}/model`, { model: input.value.trim() || undefined });
      dialog.close();
    } catch (error) {
      complaint.textContent = error.message;
    }
  });
  const cancel = button("Cancel", () => dialog.close());
  const dialog = modal(
    "Change the model",
    tag(
      "form",
      { onsubmit },
      field("Model", input, "The next prompt finishes the open run, and starts one with this."),
      complaint,
      tag("div.buttons", {}, cancel, tag("button.primary", {}, "Change")),
    ),
  );
}
