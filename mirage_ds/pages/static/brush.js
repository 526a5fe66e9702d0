// The actions of the brush, which corrects a sample's mask or draws its defect type's region.
import { $, api, mode, say } from "./common.js";
import { Mask } from "./mask.js";
import { current, decide, open, picture, samplePath, undoable, viewer, wanted } from "./samples.js";

/** `drawing` is {mask, save, whole}, and for a region also the `photo` under it. */
function begin(drawing) {
  Object.assign(viewer, { brush: { size: $("size").valueAsNumber, erase: false, ...drawing }, outline: true, split: 0 });
}

async function saveMask(blob) {
  const { card } = current;
  const { mask } = await api(`${samplePath(card.id)}/masks`, "POST", blob);
  if (mask === card.mask) return null;
  await decide([card], { mask });
  if (mode.found) return "Saved as defective, with this outline.";
  return card.verdict === "reject" ? "Mask saved. The sample stays rejected until you restore it." : "Mask saved. The build keeps this sample.";
}

async function beginRegion() {
  const { card, outcome, region } = current;
  const name = region?.photo ?? outcome.source;
  const [photo, image] = await Promise.all([picture(name), picture(region?.mask)]);
  const mask = new Mask(image, photo.width, photo.height);
  const before = await mask.toBlob();
  const put = async (blob, seen, sure = "&sure") => (await api(`${samplePath(card.id)}/region?photo=${name}&seen=${seen?.mask ?? ""}${sure}`, "PUT", blob)).region;
  async function save(blob) {
    const saved = await put(blob, region, "").catch((error) => {
      if (error.status === 428 && confirm(`${error.message} Save it all the same?`)) return put(blob, region);
      throw error;
    });
    if (saved?.mask === region?.mask) return null;
    undoable.push(async () => {
      await put(before, saved);
      await open(current?.card.id);
      say(`Undid the last change to the region of ${card.defect_type}.`);
    });
    return `The region of ${card.defect_type} is ${saved ? "saved" : "removed"}. The next build applies that.`;
  }
  begin({ mask, save, photo });
}

export const brush = {
  // With no mask yet, the published image would show nothing to paint over.
  correct: () => begin({ mask: current.pictures.mask, save: saveMask, whole: !current.card.mask }),
  region: beginRegion,
  whole: () => ((viewer.brush ?? wanted).whole = !(viewer.brush ?? wanted).whole),
  eraser: () => (viewer.brush.erase = !viewer.brush.erase),
  unpaint: () => viewer.brush.mask.undo(),
  "erase-all": () => (viewer.brush.mask.eraseAll(), (viewer.brush.erase = false)),
  async cancel() {
    viewer.brush = null;
    await open(current.card.id);
  },
  async save() {
    const { mask, save } = viewer.brush;
    const said = mask.strokes.length && (await save(await mask.toBlob()));
    await brush.cancel();
    say(said || "Nothing changed, so nothing was saved.");
  },
};

export function resizeBrush(step) {
  $("size").valueAsNumber += step;
  if (viewer.brush) viewer.brush.size = $("size").valueAsNumber;
  viewer.draw();
}
