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

export const some = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
