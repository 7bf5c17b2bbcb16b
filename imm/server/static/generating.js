// Generated text: plain while it arrives, and then coloured by Markov order.

import { call, events } from "./client.js";
import { alarm, byId, element } from "./dom.js";
import { emptiness } from "./state.js";

const HIGHEST_ORDER = 6;
const [output, button, temperature] = ["generated", "generate", "temperature"].map(byId);

async function generate() {
  if (emptiness()) return output.replaceChildren(element("span", { class: "note" }, emptiness()));
  const prompt = byId("typed").value;
  const beginning = element("span", { class: "prompt" }, prompt);
  const request = { prompt, max_tokens: 80, min_tokens: 1, temperature: temperature.valueAsNumber, stream: true };
  output.replaceChildren(beginning);
  for await (const { text } of events("generate", request)) output.append(text);
  const { tokens } = await call("score", { text: output.textContent });
  output.replaceChildren(beginning, ...coloured(tokens, prompt.length));
}

function* coloured(tokens, skipped) {
  for (const { text, order, log_prob } of tokens) {
    const own = text.slice(Math.max(skipped, 0));
    const word = own.trimStart();
    skipped -= text.length;
    yield own.slice(0, own.length - word.length);
    const title = `order ${order}, probability ${Math.exp(log_prob).toPrecision(2)}`;
    if (word) yield element("span", { "data-order": Math.min(order, HIGHEST_ORDER), title }, word);
  }
}

button.addEventListener("click", async () => {
  if (output.ariaBusy) return;
  output.ariaBusy = "true";
  await generate().catch((error) => output.append(alarm(error.message)));
  output.ariaBusy = null;
});
temperature.addEventListener("input", () => (byId("temperature-shown").value = temperature.value));
for (let order = 1; order <= HIGHEST_ORDER; order++) {
  byId("legend").append(element("span", { "data-order": order }, order < HIGHEST_ORDER ? order : `${order}+`));
}
