// A grid that holds only the rows in view, so its cost does not grow with the dataset.
import { element, mode } from "./common.js";

const TILE_WIDTH = 136;
const CAPTION = 36;

export const reasonName = (reason) => (reason === "reviewer" ? "by you" : reason.replaceAll("_", " ").replace(/clip c?/, (clip) => clip.toUpperCase()));

export function badge(card) {
  if (mode.found) {
    const [tone, text] = { accept: ["bad", "✕ defective"], reject: ["good", "✓ good"] }[card.verdict] ?? ["", card.flagged ? "flagged" : "passed"];
    return element("span", `badge ${tone}`, text);
  }
  if (card.verdict === "reject") return element("span", "badge bad", "✕ rejected");
  if (card.reason) return element("span", "badge bad", `✕ ${reasonName(card.reason)}`);
  if (card.verdict) return element("span", "badge good", "✓ accepted");
  return card.corrected ? element("span", "badge", "mask corrected") : null;
}

export class Gallery {
  cards = [];
  index = 0;
  /** Called with the position of a tile that is clicked. */
  onPick = null;
  #tiles = new Map();

  constructor(scroller) {
    this.scroller = scroller;
    this.grid = scroller.firstElementChild;
    scroller.addEventListener("scroll", () => this.#draw());
    new ResizeObserver(() => this.show(this.cards, this.index)).observe(scroller);
  }

  show(cards, index) {
    this.cards = cards;
    this.columns = Math.max(1, Math.floor(this.grid.clientWidth / TILE_WIDTH));
    this.width = Math.floor(this.grid.clientWidth / this.columns);
    this.height = this.width + CAPTION;
    this.grid.style.height = `${Math.ceil(cards.length / this.columns) * this.height}px`;
    for (const position of this.#tiles.keys()) this.#remove(position);
    this.select(index);
  }

  select(index) {
    this.index = index;
    const top = Math.floor(index / this.columns) * this.height;
    const least = top + this.height + 20 - this.scroller.clientHeight;
    this.scroller.scrollTop = Math.min(top, Math.max(least, this.scroller.scrollTop));
    this.#draw();
  }

  /** Take in the new state of a set of cards, without moving them. */
  update(changed) {
    for (const position of this.#tiles.keys()) if (changed.has(this.cards[position])) this.#remove(position);
    this.#draw();
  }

  #remove(position) {
    const tile = this.#tiles.get(position);
    tile?.firstChild.removeAttribute("src"); // Drops a request that fast scrolling left waiting.
    tile?.remove();
    this.#tiles.delete(position);
  }

  #draw() {
    const { scrollTop, clientHeight } = this.scroller;
    const first = Math.max(0, Math.floor(scrollTop / this.height) - 1) * this.columns;
    const end = Math.min(this.cards.length, (Math.ceil((scrollTop + clientHeight) / this.height) + 1) * this.columns);
    for (const position of this.#tiles.keys()) if (position < first || position >= end) this.#remove(position);
    for (let position = first; position < end; position++) {
      if (!this.#tiles.has(position)) this.#tiles.set(position, this.grid.appendChild(this.#tile(position)));
      this.#tiles.get(position).setAttribute("aria-selected", position === this.index);
    }
  }

  #tile(position) {
    const card = this.cards[position];
    const src = `/thumbnails/${card.picture}${card.mask ? `?mask=${card.mask}` : ""}`;
    const tile = element(
      "div",
      card.reason ? "tile out" : "tile",
      Object.assign(new Image(), { alt: "", fetchPriority: "low", src }),
      element("p", "", card.file ?? card.defect_type),
      element("p", "quiet", mode.found ? `${card.score.toFixed(2)} ${card.defect_type}` : card.category),
      badge(card) ?? "",
    );
    Object.assign(tile, { role: "option", title: card.id, onclick: () => this.onPick(position) });
    Object.assign(tile.style, {
      left: `${(position % this.columns) * this.width}px`,
      top: `${Math.floor(position / this.columns) * this.height}px`,
      width: `${this.width}px`,
      height: `${this.height}px`,
    });
    return tile;
  }
}
