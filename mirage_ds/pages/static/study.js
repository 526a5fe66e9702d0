import { $, apart, api, loadImage } from "./common.js";

const KEYS = { arrowleft: "left", arrowright: "right", arrowdown: "tie", u: "undo" };
/** No one has compared two pictures sooner: an earlier vote is the second half of a double click. */
const GLANCE_MS = 700;
/** What is on the screen. */
let turn = null;
/** The trial whose vote may have counted, though no reply came. */
let unsure = null;
/** As in the style sheet. */
const ZOOM = 2.5;

const isMouse = (event) => event.pointerType === "mouse";

/** A mouse magnifies by pointing and chooses by clicking. A finger cannot point, so its tap magnifies. */
function place(which, image) {
  let pressed = null;
  let centre = [0, 0];
  const aim = (x, y) => {
    const { width, height } = image.parentElement.getBoundingClientRect();
    centre = [Math.max(0, Math.min(width, x)), Math.max(0, Math.min(height, y))];
    image.style.transformOrigin = `${centre[0]}px ${centre[1]}px`;
  };
  const aimAt = ({ clientX, clientY }) => {
    const box = image.parentElement.getBoundingClientRect();
    aim(clientX - box.left, clientY - box.top);
  };
  let last = null;
  Object.assign(image, { alt: which === "good" ? "A good part" : "A photo to judge", draggable: false });
  image.onpointermove = (event) => {
    if (isMouse(event)) aimAt(event), image.classList.add("close");
    // The picture follows the finger, so the centre of the zoom goes the other way.
    else if (last) aim(centre[0] + (last.clientX - event.clientX) / (ZOOM - 1), centre[1] + (last.clientY - event.clientY) / (ZOOM - 1));
    last = event;
  };
  image.onpointerleave = (event) => isMouse(event) && image.classList.remove("close");
  image.onpointerdown = (event) => ((pressed = last = event), image.className || aimAt(event));
  image.onpointerup = (event) => !isMouse(event) && apart(event, pressed) < 10 && image.classList.toggle("close");
  // Or Chrome takes a quick drag for a fling, and spends the next tap on stopping it.
  image.addEventListener("touchmove", (event) => image.className && event.preventDefault(), { passive: false });
  image.onclick = () => pressed && isMouse(pressed) && which !== "good" && $(which).click();
  $(`${which}-picture`).replaceChildren(image);
}

async function show(next) {
  if (next.trial) {
    // All appear at once, so that none gets a longer look.
    const shown = ["left", "right", ...(next.good_part ? ["good"] : [])];
    const images = await Promise.all(shown.map((which) => loadImage(`/pictures/${next.trial}/${which}`)));
    $("pair").style.setProperty("--aspect", images[0].width / images[0].height);
    shown.forEach((which, index) => place(which, images[index]));
  }
  turn = next;
  unsure = null;
  $("category").textContent = turn.category;
  $("count").textContent = turn.trial ? `Pair ${turn.done + 1} of ${turn.total}` : "Done";
  Object.assign($("progress"), { max: turn.total, value: turn.done });
  $("good").hidden = !turn.good_part;
  $("trial").hidden = $("choices").hidden = !turn.trial;
  $("thanks").hidden = Boolean(turn.trial);
  $("undo").disabled = !turn.previous;
  $("controls").hidden = false;
}

/** Show the turn that `request` brings. If that fails, the page stays as it is, so the step can be repeated. */
async function step(request) {
  $("controls").disabled = true;
  try {
    await show(await request);
    $("trouble").hidden = true;
  } catch (error) {
    $("cause").textContent = error.message;
    Object.assign($("trouble"), { hidden: false, className: "error" });
  }
  setTimeout(() => ($("controls").disabled = false), GLANCE_MS);
}

function vote(trial, choice) {
  if (!trial) return;
  if (choice) (unsure = trial), ($("undo").disabled = false);
  step(api("votes", "POST", { trial, choice }));
}

const start = (query) => step(api(`voter${query}`, "POST").then(() => api("turn", "POST")));

for (const choice of ["left", "right", "tie"]) $(choice).onclick = () => vote(turn.trial, choice);
$("undo").onclick = () => vote(unsure ?? turn.previous, null);
$("next").onclick = () => {
  const midway = turn.trial && turn.done;
  if (!midway || confirm("Start for a new person? The votes so far stay, but cannot be continued.")) start("?new");
};
document.onkeydown = (event) => {
  const button = $(KEYS[event.key.toLowerCase()]);
  if (!button || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  if (!event.repeat) button.click();
};
start("");
