export const $ = (selector) => document.querySelector(selector);

/** An element with these properties and children. A string among the children stays text. */
export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** Show the one <main> with this id. */
export function screen(id) {
  for (const main of document.querySelectorAll("main")) main.hidden = main.id !== id;
}

/** Fetch, and throw an error with a sentence and the `status` unless the server agrees. */
export async function request(address, options = {}) {
  const response = await fetch(address, options).catch(() => {
    throw new Error("The server cannot be reached.");
  });
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({}));
  throw Object.assign(new Error(detail ?? `The server failed (${response.status}).`), { status: response.status });
}

/** The same for JSON. A proxy that answers with a page of its own counts as a failure. */
export async function requestJson(address, options) {
  return (await request(address, options)).json().catch(() => {
    throw new Error("The server gave no proper reply.");
  });
}

export const withJson = (method, value) => ({
  method,
  headers: { "Content-Type": "application/json" },
  body: JSON.stringify(value),
});

/** Put a question in a dialog, and resolve to whether it was confirmed. Enter and Escape both decline. */
export function ask({ title, lines, decline = "Cancel", confirm }) {
  const choice = (text, properties) => make("button", { ...properties, onclick: ({ target }) => dialog.close(target.value) }, text);
  const dialog = make(
    "dialog",
    { className: "card", ariaLabel: title },
    make("h2", {}, title),
    ...lines.map((line) => make("p", {}, line)),
    make("div", { className: "row" }, choice(decline, { autofocus: true }), choice(confirm, { className: "danger", value: "yes" })),
  );
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    };
  });
}

export const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
