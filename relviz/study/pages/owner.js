import { $, ask, make, request, requestJson, screen, plural, withJson } from "./common.js";
import { setUpForm } from "./form.js";

const POLL_MS = 500;
const KEY = "relviz-study-key";
// A browser may deny storage to a page within another site's frame, as on a Space.
const memory = (() => {
  try {
    return localStorage;
  } catch {
    return {};
  }
})();

const signed = (options) => ({
  ...options,
  headers: { ...options?.headers, "X-Study-Key": encodeURIComponent(memory[KEY] ?? "") },
});
const api = (path, options) => requestJson(`api/${path}`, signed(options));
const sum = (raters, count) => raters.reduce((total, rater) => total + rater[count], 0);
const addressOf = (name) => `#study=${encodeURIComponent(name)}`;
const pathOf = (name) => `studies/${encodeURIComponent(name)}`;
let upload = null;

/** Run an action, and show why if it fails. */
async function attempt(action) {
  $("#alert").hidden = true;
  try {
    await action();
  } catch (error) {
    if (error.status === 401) return askForKey(error.message);
    $("#alert").textContent = error.message;
    $("#alert").hidden = false;
  }
}

function askForKey(hint) {
  $("#hint").textContent = memory[KEY] ? `That key is wrong. ${hint}` : hint;
  $("#sign-out").hidden = true;
  delete memory[KEY];
  screen("sign-in");
  $("#key").focus();
}

async function route() {
  const place = new URLSearchParams(location.hash.slice(1));
  if (place.has("key")) {
    memory[KEY] = place.get("key");
    history.replaceState(null, "", location.pathname);
  }
  const creation = await api("creation");
  $("#sign-out").hidden = false;
  if (place.has("study")) await showStudy(place.get("study"));
  else if (!place.has("new")) await showList(creation);
  else if (creation.state === "running") await follow(creation);
  else screen("new");
}

async function showList(creation) {
  const cards = (await api("studies")).map(({ name, problem, settings, raters }) => {
    const title = make("h2", {}, name);
    if (problem) {
      const remove = make("button", { className: "danger", onclick: () => attempt(() => deleteStudy(name)) }, "Delete");
      const heading = make("div", { className: "row spread" }, title, remove);
      return make("div", { className: "card" }, heading, make("p", { className: "error" }, problem));
    }
    const [answered, assigned] = [sum(raters, "answered"), sum(raters, "assigned")];
    const facts = [settings.systems.join(", "), plural(settings.clips, "clip"), plural(raters.length, "rater")];
    return make(
      "a",
      { className: "card", href: addressOf(name) },
      make("div", { className: "row spread" }, title, make("small", {}, `${answered} of ${assigned} answered`)),
      make("progress", { value: answered / assigned }),
      make("small", {}, facts.join(" · ")),
    );
  });
  if (creation.state === "running") {
    cards.unshift(make("a", { className: "card", href: "#new" }, make("h2", {}, creation.name), "Being created…"));
  } else if (creation.state === "failed") {
    cards.unshift(make("p", { className: "error" }, `${creation.name} was not created. ${creation.message}`));
  }
  $("#studies").replaceChildren(...(cards.length ? cards : [make("p", { className: "card" }, "There are no studies yet.")]));
  screen("list");
}

async function showStudy(name) {
  const path = pathOf(name);
  const { raters, results, settings } = await api(path);
  $("#study h1").textContent = name;
  $("#warnings").replaceChildren(...settings.notes.map((note) => make("p", { className: "note warning" }, note)));
  $("#raters").replaceChildren(...raters.map((rater) => raterRow(name, rater)));
  $("#delete").onclick = () => attempt(() => deleteStudy(name));
  $("#add-rater").onsubmit = (event) => {
    event.preventDefault();
    attempt(async () => {
      await changeRater(name, "raters", $("#add-rater input").value);
      event.target.reset();
    });
  };
  $("#results").innerHTML = results; // The server's template has escaped all text.
  for (const button of document.querySelectorAll("[data-kind]")) {
    const { kind } = button.dataset;
    button.onclick = () => attempt(() => download(`api/${path}/${kind}`, `${name}.${kind}`));
  }
  screen("study");
}

/** Add a rater or replace a link, and select the new link. */
async function changeRater(study, collection, rater) {
  const { token } = await api(`${pathOf(study)}/${collection}`, withJson("POST", { rater }));
  await showStudy(study);
  [...document.querySelectorAll(".rater input")].find((link) => link.value.endsWith(token))?.focus();
}

async function replaceLink(study, rater) {
  const lines = ["The present link stops working at once. Their answers stay, and the new link goes on from there."];
  if (await ask({ title: `Replace the link of ${rater}?`, lines, confirm: "Replace the link" })) {
    await changeRater(study, "links", rater);
  }
}

async function deleteStudy(name) {
  // Counted now, since answers may have come in after the page was drawn.
  const raters = (await api("studies")).find((study) => study.name === name)?.raters;
  const answers = raters ? plural(sum(raters, "answered"), "answer") : "answers";
  const lines = [`Its ${answers} and its copies of the clips will be deleted, and its links will stop working. This cannot be undone.`];
  if (!(await ask({ title: `Delete ${name}?`, lines, confirm: "Delete for good" }))) return;
  await api(pathOf(name), { method: "DELETE" });
  history.replaceState(null, "", location.pathname);
  await route();
}

function raterRow(study, { name, token, assigned, answered, skipped }) {
  const link = make("input", { readOnly: true, ariaLabel: `Link of ${name}`, onfocus: () => link.select() });
  link.value = new URL(`rate/${token}`, location.href);
  const copy = make("button", {}, "Copy link");
  copy.onclick = () => {
    link.select();
    // The newer clipboard interface is missing on plain HTTP, as in a lab's network.
    if (document.execCommand("copy")) copy.textContent = "Copied ✓";
  };
  const count = `${answered} of ${assigned}${skipped ? `, ${skipped} can't tell` : ""}`;
  const progress = make("div", {}, make("small", {}, count), make("progress", { value: answered / assigned }));
  const replace = make("button", { onclick: () => attempt(() => replaceLink(study, name)) }, "Replace link");
  return make("div", { className: "rater" }, make("strong", {}, name), progress, link, copy, replace);
}

async function download(address, name) {
  const href = URL.createObjectURL(await (await request(address, signed())).blob());
  make("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function showCreation({ name, message, done }) {
  $("#creating h1").textContent = `Creating ${name}`;
  $("#creating p").textContent = message;
  if (done) $("#creating progress").value = done;
  else $("#creating progress").removeAttribute("value");
  screen("creating");
}

async function create(form) {
  showCreation({ name: form.get("name"), message: "Uploading" });
  upload = new AbortController();
  try {
    await follow(await api("creation", { method: "POST", body: form, signal: upload.signal }));
  } catch (error) {
    screen("new");
    if (!upload.signal.aborted) throw error;
  }
}

/** Show a creation's progress for as long as the owner stays on its screen. */
async function follow(creation) {
  while (creation.state === "running") {
    if (location.hash !== "#new") return;
    showCreation(creation);
    await new Promise((wake) => setTimeout(wake, POLL_MS));
    creation = await api("creation");
  }
  if (location.hash !== "#new") return;
  if (creation.state === "done") return location.replace(addressOf(creation.name));
  screen("new");
  throw new Error(creation.message ?? "The server restarted before the study was made.");
}

setUpForm(
  (form) => attempt(() => create(form)),
  async (typed) => (await api("rater-names", withJson("POST", { typed }))).description,
);
$("#sign-in form").onsubmit = (event) => {
  event.preventDefault();
  memory[KEY] = $("#key").value.trim().replace(/^https?:.*#key=/, "");
  $("#key").value = "";
  attempt(route);
};
$("#sign-out").onclick = (event) => {
  event.preventDefault();
  delete memory[KEY];
  location.reload();
};
$("#cancel").onclick = () => {
  upload?.abort();
  attempt(() => api("creation", { method: "DELETE" }));
};
$("#refresh").onclick = () => attempt(route);
$("#local").hidden = !["127.0.0.1", "localhost", "[::1]"].includes(location.hostname);
addEventListener("hashchange", () => attempt(route));
attempt(route);
