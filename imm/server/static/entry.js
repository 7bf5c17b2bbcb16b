// A line of a list, for something that can be unlearned.

import { alarm, counted, element } from "./dom.js";
import { refresh } from "./state.js";

// It stays in its place once it is unlearned, so a second click cannot fall on another entry's button.
export class Entry {
  #status = element("span", { class: "status", role: "status" });
  #progress = element("progress", { hidden: "" });
  #button = element("button", {}, "Unlearn it");

  // `unlearn` returns how many messages went.
  constructor(content, unlearn) {
    const about = element("div", {}, element("p", { dir: "auto" }, ...content), this.#progress, this.#status);
    this.node = element("li", {}, about, this.#button);
    this.#button.addEventListener("click", () =>
      this.run(async () => {
        const count = await unlearn();
        if (!count) return "The model does not hold this, so nothing went.";
        this.node.classList.add("gone");
        return `Forgot ${counted(count, "message")}.`;
      }),
    );
  }

  say(status) {
    this.#status.replaceChildren(status);
  }

  sayProgress(status, value) {
    Object.assign(this.#progress, { value, hidden: false });
    this.say(status);
  }

  // Makes a change, and says what that returns or why it failed. Returns whether it succeeded.
  async run(change) {
    this.#button.disabled = true;
    try {
      this.say(await change());
      return true;
    } catch (error) {
      this.say(alarm(error.message));
      return false;
    } finally {
      this.#progress.hidden = true;
      this.#button.disabled = this.node.classList.contains("gone");
      refresh();
    }
  }
}
