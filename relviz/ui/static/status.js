// What the page says of itself: the work under way, what went wrong, and whether the server is there.

/** Work that the user waits for and can cancel. It needs `files` on the server. */
class Task extends AbortController {
  constructor(stage, files, onchange) {
    super();
    Object.assign(this, { stage, fraction: 0, files: files.filter(Boolean), onchange });
  }

  report(stage, fraction = 0) {
    Object.assign(this, { stage, fraction }).onchange();
  }

  /** Do `request`, again and again while the server is out of reach. This throws once the task is cancelled. */
  async patiently(request) {
    for (;;) {
      this.signal.throwIfAborted();
      try {
        const answer = await request();
        this.signal.throwIfAborted();
        return answer;
      } catch (error) {
        this.signal.throwIfAborted();
        if (!(error instanceof Unreachable)) throw error;
        this.report(`${error.message}. Trying again…`);
        await pause(1000);
      }
    }
  }
}

/** The line above the result: a message, or else the stage of the running task with a bar, or nothing. */
class Status {
  constructor(oncancel) {
    [this.text, this.bar] = [h("span"), h("progress")];
    const cancel = h("button.rv-button", { onclick: oncancel }, "Cancel");
    this.element = h("div.rv-status", { role: "status" }, this.text, this.bar, cancel, iconButton("close", "Dismiss", () => this.say()));
    this.draw();
  }

  /** `state` is "failed" or "told". With no arguments, the message goes. */
  say(state, text) {
    this.message = state && { state, text };
    this.draw();
    if (state) this.element.scrollIntoView({ block: "nearest" });
  }

  follow(task) {
    this.task = task;
    this.draw();
  }

  draw() {
    const { message, task } = this;
    this.element.dataset.state = message?.state ?? (task ? "busy" : "idle");
    const stage = task?.fraction ? `${task.stage}: ${Math.round(task.fraction * 100)}%` : task?.stage;
    const text = message?.text ?? stage ?? "";
    if (text !== this.text.textContent) this.text.textContent = text;
    if (task?.fraction) this.bar.value = task.fraction;
    else this.bar.removeAttribute("value");
  }
}

/** `link` leads to the other page, if there is one. */
function header(link) {
  const chip = h("span.rv-device", {}, "Loading the models…");
  (async function watch() {
    // A hidden tab asks nothing, which lets a Space go to sleep.
    if (document.hidden) return document.addEventListener("visibilitychange", watch, { once: true });
    const { device, error } = await call("status").catch((failure) => ({ error: failure.message }));
    chip.dataset.state = device ? "ready" : error ? "failed" : "loading";
    chip.textContent = device ? `Running on ${device}` : (error ?? "Loading the models…");
    setTimeout(watch, device ? 3000 : 1000);
  })();
  return h("header.rv-header", {},
    h("h1", {}, h("img", { src: "relviz/logo.svg", alt: "" }), "relviz"),
    h("p", {}, "Relations in videos and photos, in your own words"),
    chip,
    h("nav", {}, link, h("a.rv-link", { href: "study/" }, "Rating study")),
  );
}
