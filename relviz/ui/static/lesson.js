// What a visitor's marks have taught, on both pages.

/** `teaching` is marks.Teaching.to_dict. Each of the actions is left out if it has no function. */
function lessonBar({ right, wrong, taught, notes }, { rank, download, forget }) {
  const missing = settings.minMarks - right - wrong;
  const state = missing > 0 ? `Mark ${missing} more, and the rest are ranked anew.` : taught && !rank && "The rest are ranked anew.";
  const button = (label, onclick) => onclick && h("button.rv-link", { onclick }, label);
  return h("div.rv-lesson", {},
    h("p", {}, right + wrong > 0 ? [h("b", {}, `${right} right, ${wrong} wrong. `), state] : "Mark a few hits right or wrong, and the rest are ranked anew."),
    button("Rank anew now", rank),
    button("Download the checkpoint", missing <= 0 && download),
    button("Forget my marks", right + wrong > 0 && forget),
    notes.map((note) => h("p.rv-hint", {}, note)),
  );
}

/** A marks.TripletMark. One box is enough to find each object in another analysis. */
function tripletMark(scene, { subject, predicate, object, start, end }, verdict) {
  const outline = (id) => {
    const { label, times, boxes } = scene.objects.find((track) => track.id === id);
    const index = Math.max(0, times.findLastIndex((time) => time <= (start + end) / 2));
    return { id, label, times: [times[index]], boxes: [boxes[index]] };
  };
  return { subject: outline(subject), predicate, object: outline(object), start, end, verdict };
}

/** The main page's part of an explorer's host. Marks belong to its question, and start as a saved scene graph's verdicts. */
function teachingHost(page, { scene, teaching }) {
  const { question } = page.work.shown;
  const saved = () => scene.relations.filter((one) => "verdict" in one).map((one) => tripletMark(scene, one, one.verdict));
  if (question.as_saved) question.marks ??= saved();
  const forget = () => confirm("Forget your marks, and what was taught?") && page.revise({ marks: [] });
  return {
    mark: (relation, verdict) => page.revise({ marks: [...(page.question().marks ?? []), tripletMark(scene, relation, verdict)] }),
    banner: teaching.right + teaching.wrong > 0 && lessonBar(teaching, { download: () => page.download("checkpoint"), forget }),
  };
}
