import { $, make, plural } from "./common.js";

const KINDS = { relviz: "Our model", clip: "Static CLIP baseline", checkpoint: "Another checkpoint", files: "A tool's predictions" };

/** Buttons to choose a folder or files. The choice is in the element's `files`. */
function picker(label, accept = "") {
  const chosen = make("span", { className: "soft" }, "Nothing chosen");
  const element = make("div", { className: "picker", files: [] });
  for (const [text, webkitdirectory] of [["Choose a folder", true], ["Choose files", false]]) {
    const input = make("input", { type: "file", multiple: true, hidden: true, webkitdirectory, accept });
    input.ariaLabel = `${label}: ${text}`;
    input.onchange = () => {
      element.files = [...input.files];
      chosen.textContent = input.files.length === 1 ? input.files[0].name : plural(input.files.length, "file");
    };
    element.append(input, make("button", { type: "button", onclick: () => input.click() }, text));
  }
  element.append(chosen);
  return element;
}

function addSystem(initial) {
  const options = Object.entries(KINDS).map(([value, text]) => new Option(text, value, false, value === initial));
  const kind = make("select", { ariaLabel: "Kind of system" }, ...options);
  const name = make("input", { ariaLabel: "Name of the system", placeholder: "Name in the report" });
  const checkpoint = make("input", { ariaLabel: "Checkpoint", placeholder: "A name, folder or Hub repository" });
  const predictions = picker("Predictions", ".json");
  predictions.title = "In relviz's JSON or VidVRD's format";
  for (const source of [checkpoint, predictions]) source.classList.add("source");
  const remove = make("button", { type: "button", ariaLabel: "Remove the system", onclick: () => row.remove() }, "✕");
  const row = make("div", { className: "system" }, kind, name, checkpoint, predictions, remove);
  kind.onchange = () => {
    checkpoint.hidden = kind.value !== "checkpoint";
    predictions.hidden = kind.value !== "files";
  };
  row.describe = (form, number) => {
    form.append(`name-${number}`, name.value);
    if (kind.value === "files") attach(form, `files-${number}`, predictions.files.filter((file) => /\.json$/i.test(file.name)));
    else form.append(`source-${number}`, kind.value === "checkpoint" ? checkpoint.value : kind.value);
  };
  kind.onchange();
  $("#systems").append(row);
}

function attach(form, field, files) {
  for (const file of files) form.append(field, file, file.webkitRelativePath || file.name);
}

/** Show, as they are typed, how the server reads the raters' names. */
function previewRaters(describeRaters) {
  const field = $("[name=raters]");
  field.oninput = async () => {
    const typed = field.value;
    const shown = await describeRaters(typed).then(
      (textContent) => ({ textContent, className: "note" }),
      (error) => ({ textContent: error.message, className: "error" }),
    );
    if (typed === field.value) Object.assign($("#rater-names"), shown);
  };
}

/** Set up the form for a new study, and call `submit` with its data. */
export function setUpForm(submit, describeRaters) {
  previewRaters(describeRaters);
  const clips = picker("Clips");
  $("#clips").append(clips);
  addSystem("relviz");
  addSystem("clip");
  $("#add-system").onclick = () => addSystem("files");
  $("#new form").onsubmit = (event) => {
    event.preventDefault();
    const form = new FormData(event.target);
    attach(form, "clips", clips.files);
    [...$("#systems").children].forEach((row, number) => row.describe(form, number));
    submit(form);
  };
}
