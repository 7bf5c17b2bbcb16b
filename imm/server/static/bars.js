// The likeliest next tokens, as bars.

import { byId, element, show } from "./dom.js";

export function drawBars(context, predictions) {
  const lastWords = Array.from(context.trim().split(/\s+/).slice(-4).join(" ")).slice(-40).join("");
  byId("after").textContent = lastWords ? `after “${lastWords}”` : "at the start of a message";
  show(byId("bars"), predictions.map((prediction) => bar(prediction, predictions[0].probability)));
}

export function drawInsteadOfBars(note) {
  byId("after").textContent = "";
  show(byId("bars"), [element("li", { class: "note" }, note)]);
}

function bar({ token, probability }, highest) {
  const fill = element("span", { class: "bar" });
  fill.style.width = `${(100 * probability) / highest}%`;
  return element(
    "li",
    {},
    element("bdi", { class: token === null ? "token end" : "token" }, token === null ? "end" : visible(token)),
    fill,
    element("span", { class: "share" }, `${(100 * probability).toFixed(1)}%`),
  );
}

function visible(token) {
  const signs = { " ": "␣", "\n": "↵", "\t": "⇥" };
  const code = (character) => `U+${character.codePointAt(0).toString(16).toUpperCase().padStart(4, "0")}`;
  return String(token).replace(/[\s\p{Cc}]|^\p{Cf}$/gu, (character) => signs[character] ?? code(character));
}
