// Requests to the server, with its token if it wants one.

import { element } from "./dom.js";

const POSSIBLE_TOKEN = /^[!-~]+$/; // a browser refuses to send most other characters in a header

const secret = element("input", { id: "token", type: "password", autocomplete: "off", required: "" });
const verdict = element("span", { class: "alarm", role: "alert" });
const signIn = element(
  "form",
  { id: "sign-in", class: "row", hidden: "" },
  element("label", { for: "token" }, "This server's token"),
  secret,
  element("button", { class: "primary" }, "Use it"),
  verdict,
);
document.querySelector("header").after(signIn);

signIn.addEventListener("submit", async (event) => {
  event.preventDefault();
  const token = secret.value.trim();
  verdict.textContent = "";
  try {
    if (!POSSIBLE_TOKEN.test(token) || (await request("stats", token)).status === 401) {
      throw new Error("That token is wrong.");
    }
    sessionStorage.setItem("token", token);
    signIn.reset();
    signIn.hidden = true;
  } catch (error) {
    verdict.textContent = error.message;
    secret.focus();
    secret.select();
  }
});

function silence() {
  throw new Error("The server does not answer.");
}

function request(path, token, body, signal) {
  const headers = { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) };
  return fetch(path, { method: body === undefined ? "GET" : "POST", headers, body, signal }).catch(silence);
}

// A GET, or with a body of JSON text, a POST.
export async function send(path, body, signal) {
  const token = sessionStorage.getItem("token");
  const response = await request(path, token, body, signal);
  if (token === sessionStorage.getItem("token")) signIn.hidden = response.status !== 401;
  return response;
}

async function accepted(path, body, signal) {
  const response = await send(path, JSON.stringify(body), signal);
  if (response.ok) return response;
  const { error } = await response.json().catch(silence); // a proxy's own page is not JSON
  throw new Error(response.status === 401 ? "This server needs its token." : sentence(error.message));
}

export const sentence = (text) => `${text[0].toUpperCase()}${text.slice(1)}.`;

export async function call(path, body, signal) {
  return (await accepted(path, body, signal)).json().catch(silence);
}

export async function* events(path, body) {
  const reader = (await accepted(path, body)).body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  while (true) {
    const { value } = await reader.read().catch(silence);
    const lines = (unfinished + (value ?? silence())).split("\n\n");
    unfinished = lines.pop();
    for (const line of lines) {
      if (line === "data: [DONE]") return;
      const event = JSON.parse(line.slice("data: ".length));
      if (event.error) throw new Error(sentence(event.error.message));
      yield event;
    }
  }
}
