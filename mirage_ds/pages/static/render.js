// Brings the viewer, the counts and the buttons into line with the state of the page.
import { $, mode } from "./common.js";
import { cards, current, form, gallery, number, undoable, version, viewer, wanted } from "./samples.js";

export function render() {
  const all = [...cards.values()];
  const count = (test) => number(all.filter(test).length);
  $("counts").textContent = !version
    ? "The samples did not load. Reload the page."
    : (mode.found ? `${count((card) => card.flagged)} flagged` : `${count((card) => !card.reason)} kept · ${count((card) => card.reason)} rejected`) +
      ` · ${count((card) => card.verdict)} of ${number(all.length)} decided`;
  const listed = gallery.cards.length;
  $("position").textContent = listed ? `${number(gallery.index + 1)} of ${number(listed)}` : "";
  $("empty").hidden = listed > 0 || !version;
  $("sample").classList.toggle("none", !current);

  const { brush } = viewer;
  const { card, outcome, pictures, full_frame } = current ?? {};
  const ofSample = current && !brush?.photo;
  const possible = {
    ...Object.fromEntries(["accept", "reject", "region", "outline", "zoom"].map((id) => [id, current])),
    ...Object.fromEntries(["accept-all", "reject-all", "clear-all"].map((id) => [id, listed && !brush])),
    remove: form.elements.defect_type.value && !brush,
    refresh: !brush,
    flip: ofSample,
    split: ofSample,
    heatmap: ofSample && outcome.heatmap,
    whole: ofSample && outcome.edit && !full_frame && (brush || (pictures.image && (card.corrected || outcome.edit !== outcome.image))),
    correct: outcome?.edit,
    undo: undoable.length,
    clear: card?.verdict || card?.corrected,
  };
  for (const [id, can] of Object.entries(possible)) $(id).disabled = !can;
  $("verdicts").hidden = $("facts").hidden = form.inert = Boolean(brush);
  $("tools").hidden = $("hints").hidden = !brush;
  $("mask-hint").hidden = !ofSample;
  $("region-hint").hidden = Boolean(ofSample);
  $("save-label").textContent = ofSample ? "Save mask" : "Save region";
  $("canvas").classList.toggle("painting", Boolean(brush));
  if (current) renderViewer(brush, pictures, full_frame);
}

function renderViewer(brush, { source, image, edit, heatmap, mask }, fullFrame) {
  const whole = Boolean(edit && !brush?.photo && (brush ? brush.whole : wanted.whole || !image));
  const before = viewer.layers?.mask;
  if (brush?.photo) viewer.layers = { source: brush.photo, mask: brush.mask, tinted: true };
  else {
    // Under the brush the edit shows through the mask, so the image follows each stroke.
    const live = brush && !whole && !fullFrame;
    const result = live ? source : whole || brush ? edit : image;
    viewer.layers = { source, result, inside: live && edit, heatmap: wanted.heatmap && heatmap, mask };
  }
  if (viewer.layers.mask === before) viewer.draw();
  else viewer.frame();

  const { result } = viewer.layers;
  const name = mode.found ? "" : brush?.photo ? "Region" : !result ? "No usable edit" : whole ? "Whole edit" : "Result";
  $("left-label").textContent = viewer.split > 0 || !result ? "Source" : "";
  $("right-label").textContent = result && viewer.split === 1 ? "" : name;
  $("split").value = viewer.split;
  const { split, outline, zoom, layers } = viewer;
  const pressed = { flip: split === 1, outline, heatmap: layers.heatmap, whole, zoom, eraser: brush?.erase };
  for (const [id, on] of Object.entries(pressed)) $(id).setAttribute("aria-pressed", Boolean(on));
}
