// Calls to routes.py. A failure is thrown as an Error whose message is a sentence for the user.

const { Explorer, h, fill, icon } = relviz;
const LOST = "The server cannot be reached: check that relviz is still running.";

async function call(path, body) {
  const post = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(`relviz/${path}`, post).catch(() => null);
  const answer = await response?.json().catch(() => null);
  if (!response?.ok) throw new Error(answer?.error ?? LOST);
  return answer;
}

/** Send a file. Only XMLHttpRequest tells how far it has got. */
function upload(token, role, file, onprogress, signal) {
  const largest = settings.largest[role];
  if (file.size > largest) throw new Error(`${file.name} is over the limit of ${Number((largest / 1e9).toPrecision(2))} GB.`);
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("PUT", `relviz/visits/${token}/files/${role}?name=${encodeURIComponent(file.name)}`);
    request.responseType = "json";
    request.upload.onprogress = ({ loaded, total }) => onprogress(loaded / total);
    const failure = () => new Error(request.response?.error ?? `${file.name} could not be uploaded.`);
    request.onloadend = () => (request.status === 200 ? resolve() : reject(failure()));
    signal.addEventListener("abort", () => request.abort());
    request.send(file);
  });
}

let plotly;
function loadPlotly() {
  return (plotly ??= new Promise((onload, reject) => {
    const onerror = () => ((plotly = null), reject(new Error(LOST)));
    document.head.append(h("script", { src: "relviz/libraries/plotly.js", onload, onerror }));
  }));
}
