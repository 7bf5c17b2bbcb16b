// The playground as a whole: its parts, and what it shows of the model's state.

import { drawCurve } from "./curve.js";
import { byId, counted } from "./dom.js";
import "./finding.js";
import "./generating.js";
import { onChange, poll, stats } from "./state.js";
import "./teaching.js";
import "./typing.js";

onChange(() => {
  const sizes = [counted(stats.messages, "message"), counted(stats.tokens, "token"), counted(stats.nodes, "context")];
  sizes.push(`${(stats.bytes / 1e6).toFixed(1)} MB`);
  byId("name").textContent = stats.name;
  byId("sizes").textContent = sizes.map((size) => size.replace(" ", "\xa0")).join(" · ");
  drawCurve(stats.curve);
  for (const part of document.querySelectorAll(".trusted")) part.disabled = stats.read_only;
});
poll();
