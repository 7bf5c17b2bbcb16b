// Requests to the server, with its token if it wants one.

import { element } from "./dom.js";

const secret = element("input", { id: "token", type: "password", autocomplete: "off" });
const signIn = element(
  "form",
  { id: "sign-in", class: "row", hidden: "" },
  element("label", { for: "token" }, "This server's token"),
  secret,
  element("button", { class: "primary" }, "Use it"),
);
document.querySelector("header").after(signIn);
signIn.addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", encodeURI(secret.value.trim()));
  signIn.hidden = true;
});

// A GET, or with a body of JSON text, a POST.
export async function send(path, body) {
  const token = sessionStorage.getItem("token");
  const headers = { "Content-Type": "application/json" };
  if (token) headers.Authorization = `Bearer ${decodeURI(token)}`;
  const response = await fetch(path, { method: body === undefined ? "GET" : "POST", headers, body }).catch(() => {
    throw new Error("The server does not answer.");
  });
  if (response.status === 401) signIn.hidden = false;
  return response;
}

async function accepted(path, body) {
  const response = await send(path, JSON.stringify(body));
  if (!response.ok) throw new Error((await response.json()).error.message);
  return response;
}

export async function call(path, body) {
  return (await accepted(path, body)).json();
}

export async function* events(path, body) {
  const reader = (await accepted(path, body)).body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let part = await reader.read(); !part.done; part = await reader.read()) {
    const lines = (unfinished + part.value).split("\n\n");
    unfinished = lines.pop();
    for (const line of lines.filter((line) => line !== "data: [DONE]")) {
      const event = JSON.parse(line.slice("data: ".length));
      if (event.error) throw new Error(event.error.message);
      yield event;
    }
  }
}
