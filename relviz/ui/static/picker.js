// Choosing media: a file, a drop anywhere on the page, a paste, the webcam or an example.
// `choose` gets a list of Files, or of one {name, example}.

const HEADER_BYTES = 1000; // A larger piece of a recording holds a frame.
const ENCODER_START_MS = 5000; // The longest wait for such a piece.

function exampleTiles(choose, count = Infinity) {
  return settings.examples.slice(0, count).map(({ name }, example) =>
    h("button.rv-example", { title: name, "data-example": example, onclick: () => choose([{ name, example }]) },
      h("img", { src: `relviz/examples/${example}`, alt: "", loading: "lazy", draggable: "false" }),
      /\.(mp4|mov|mkv|webm|avi)$/i.test(name) && icon("play"),
      h("span", {}, name),
    ),
  );
}

function picker(choose, remove, fail) {
  const accept = ["image/*", "video/*", ...settings.suffixes, ...settings.attachments].join();
  function onchange() {
    if (input.files.length) choose([...input.files]);
    input.value = "";
  }
  const input = h("input", { type: "file", multiple: true, accept, onchange });
  const hint = h("span.rv-hint", {}, "or click to choose. Add a saved JSON or a file of your own boxes, if you like.");
  const zone = h("label.rv-drop", {}, input, icon("upload"), h("b", {}, "Drop a video or a photo"), hint);
  const chosen = h("ul.rv-chosen", { "aria-label": "Files in use" });

  for (const type of ["dragover", "dragleave", "drop"]) {
    document.addEventListener(type, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      zone.classList.toggle("rv-over", type === "dragover");
      if (type === "drop") choose([...event.dataTransfer.files]);
    });
  }
  document.addEventListener("paste", ({ clipboardData: { files, types } }) => {
    if (files.length && !types.includes("text/plain")) choose([...files]);
  });

  const camera = h("button.rv-button", { onclick: () => webcam(element, choose).catch(() => fail("The browser gave no access to a webcam.")) }, icon("camera"), "Use the webcam");
  const tiles = exampleTiles(choose);
  const element = h("div.rv-picker", {}, zone, chosen, camera, h("div.rv-examples", { "aria-label": "Examples", role: "group" }, tiles));
  function showChoice(files) {
    fill(chosen, files.map((file) => h("li", {}, h("b", {}, file.name), iconButton("close", `Remove ${file.name}`, () => remove(file)))));
    tiles.forEach((tile, index) => tile.setAttribute("aria-pressed", files.some(({ example }) => example === index)));
  }
  return { element, showChoice };
}

async function webcam(parent, choose) {
  const stream = await navigator.mediaDevices.getUserMedia({ video: { width: 1280, height: 720 } });
  const video = Object.assign(h("video", { autoplay: true, playsinline: true }), { srcObject: stream, muted: true });
  const recorder = new MediaRecorder(stream);
  function finish(blob, name) {
    if (!dialog.open) return;
    dialog.close();
    choose([new File([blob], name)]);
  }
  function snap() {
    const canvas = h("canvas", { width: video.videoWidth, height: video.videoHeight });
    canvas.getContext("2d").drawImage(video, 0, 0);
    canvas.toBlob((blob) => blob && finish(blob, "webcam.jpg"), "image/jpeg", 0.92);
  }
  function record() {
    if (recorder.state === "recording") return recorder.stop();
    recorder.start(250);
    // A recording that is stopped before the encoder has given a frame cannot be opened.
    recording.disabled = true;
    setTimeout(() => (recording.disabled = false), ENCODER_START_MS);
    recording.textContent = "Stop and analyse";
    recording.classList.add("rv-live");
  }
  const chunks = [];
  recorder.ondataavailable = ({ data }) => {
    chunks.push(data);
    if (data.size > HEADER_BYTES) recording.disabled = false;
  };
  recorder.onstop = () => finish(new Blob(chunks), chunks.some(({ type }) => type.includes("mp4")) ? "webcam.mp4" : "webcam.webm");
  function onclose() {
    stream.getTracks().forEach((track) => track.stop());
    dialog.remove();
  }
  const recording = h("button.rv-button", { onclick: record }, "Record a clip");
  const buttons = [h("button.rv-button", { onclick: snap }, "Take a photo"), recording, h("button.rv-button", { onclick: () => dialog.close() }, "Close")];
  const dialog = h("dialog.rv-card.rv-webcam", { "aria-label": "Webcam", onclose }, video, h("div", {}, buttons));
  parent.append(dialog);
  dialog.showModal();
}
