import { $, api, loadImage, say } from "./common.js";

const KEYS = { ArrowLeft: "left", ArrowRight: "right", ArrowDown: "tie" };
/** No one has compared two pictures sooner: an earlier vote is the second half of a double click. */
const GLANCE_MS = 300;
let trial = null;

function enable(on) {
  for (const choice of Object.values(KEYS)) $(choice).disabled = !on;
}

function magnifiable(image) {
  image.alt = "A photo to judge";
  image.onpointermove = ({ clientX, clientY }) => {
    const box = image.parentElement.getBoundingClientRect();
    image.style.transformOrigin = `${clientX - box.left}px ${clientY - box.top}px`;
    image.className = "close";
  };
  image.onpointerleave = () => (image.className = "");
  return image;
}

async function show(turn) {
  if (turn.trial) {
    // Both appear at once, so that neither gets a longer look.
    const images = await Promise.all(["left", "right"].map((side) => loadImage(`/pictures/${turn.trial}/${side}`)));
    $("pair").style.setProperty("--aspect", images[0].width / images[0].height);
    images.forEach((image, side) => $("pair").children[side].replaceChildren(magnifiable(image)));
    $("category").textContent = turn.category;
    $("count").textContent = `Pair ${turn.done + 1} of ${turn.total}`;
    Object.assign($("progress"), { max: turn.total, value: turn.done });
    setTimeout(() => enable(true), GLANCE_MS);
  }
  trial = turn.trial;
  $("trial").hidden = !trial;
  $("thanks").hidden = Boolean(trial);
}

async function vote(choice) {
  enable(false);
  try {
    const voted = api("votes", "POST", { trial, choice });
    // The pair had its vote in another tab, or the reply to the first try was lost.
    await show(await voted.catch((error) => (error.status === 409 ? api("turn", "POST") : Promise.reject(error))));
  } catch (error) {
    say(error);
    enable(true);
  }
}

const start = (query) => api(`voter${query}`, "POST").then(() => api("turn", "POST")).then(show).catch(say);

for (const choice of Object.values(KEYS)) $(choice).onclick = () => vote(choice);
$("next").onclick = () => start("?new");
document.onkeydown = (event) => {
  if (!(event.key in KEYS) || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  if (!event.repeat) $(KEYS[event.key]).click();
};
enable(false);
start("");
