// Draws source and result on one canvas, and turns the pointer into zooming, panning and painting.
import { apart } from "./common.js";

/** With a dark rim, so that it shows on any picture. */
function stroke(pen, path, colour, width) {
  Object.assign(pen, { strokeStyle: "#0007", lineWidth: 2 * width, lineCap: "square" }).stroke(path);
  Object.assign(pen, { strokeStyle: colour, lineWidth: width }).stroke(path);
}

const between = (a, b) => ({ offsetX: (a.offsetX + b.offsetX) / 2, offsetY: (a.offsetY + b.offsetY) / 2 });

export class Viewer {
  /** {source, result, inside, heatmap, mask, tinted}: images or null, a Mask, a flag. `inside` shows within the mask. */
  layers = null;
  /** The share of the picture, from its left, that shows the source. */
  split = 0;
  outline = true;
  zoom = false;
  /** {size, erase} while a mask is drawn. The size is in screen pixels. */
  brush = null;
  #view = { x: 0, y: 0, scale: 1 };
  #pointer = null;
  #painting = false;
  /** The last event of each pointer that is down. */
  #down = new Map();
  #pending = 0;
  #sheet = document.createElement("canvas");

  constructor(canvas) {
    this.canvas = canvas;
    new ResizeObserver(() => this.frame()).observe(canvas);
    canvas.oncontextmenu = (event) => this.brush && event.preventDefault();
    canvas.onpointerdown = (event) => this.#press(event);
    canvas.onpointermove = (event) => this.#move(event);
    canvas.onlostpointercapture = (event) => this.#release(event);
    canvas.onpointerleave = () => ((this.#pointer = null), this.draw());
    // Or Chrome takes a quick stroke for a fling, and spends the next tap on stopping it.
    canvas.addEventListener("touchmove", (event) => event.preventDefault(), { passive: false });
    canvas.addEventListener("wheel", (event) => (event.preventDefault(), this.#zoomAt(event, Math.exp(-event.deltaY / 400))), { passive: false });
  }

  #fit(width, height) {
    return Math.min(this.canvas.clientWidth / width, this.canvas.clientHeight / height);
  }

  /** Show the whole picture, or the defect with some of its surroundings. */
  frame() {
    if (!this.layers) return;
    const { width, height } = this.layers.source;
    const box = (this.zoom && this.layers.mask.box) || { x: 0, y: 0, width, height };
    const scale = Math.max(this.#fit(width, height), this.#fit(1.5 * box.width + 40, 1.5 * box.height + 40));
    const x = this.canvas.clientWidth / 2 - (box.x + box.width / 2) * scale;
    this.#place(x, this.canvas.clientHeight / 2 - (box.y + box.height / 2) * scale, scale);
  }

  #place(x, y, scale) {
    const keep = (offset, spare) => (spare >= 0 ? spare / 2 : Math.min(0, Math.max(spare, offset)));
    const { width, height } = this.layers.source;
    const { clientWidth, clientHeight } = this.canvas;
    this.#view = { x: keep(x, clientWidth - width * scale), y: keep(y, clientHeight - height * scale), scale };
    this.draw();
  }

  #point({ offsetX, offsetY }) {
    const { x, y, scale } = this.#view;
    return { x: (offsetX - x) / scale, y: (offsetY - y) / scale };
  }

  #zoomAt(event, factor) {
    const least = this.#fit(this.layers.source.width, this.layers.source.height);
    const scale = Math.max(least, Math.min(40, this.#view.scale * factor));
    const { x, y } = this.#point(event);
    this.#place(event.offsetX - x * scale, event.offsetY - y * scale, scale);
  }

  #press(event) {
    const { mask } = this.layers;
    this.canvas.setPointerCapture(event.pointerId);
    this.#down.set(event.pointerId, event);
    if (this.#painting) mask.undo(); // A second finger: the first was no stroke, but half of a pinch.
    this.#painting = Boolean(this.brush) && this.#down.size === 1 && event.button === 0 && !event.shiftKey;
    if (this.#painting) mask.begin(this.#point(event), Math.max(this.brush.size / this.#view.scale, 1.5), this.brush.erase);
    this.draw();
  }

  #move(event) {
    const before = this.#down.get(event.pointerId);
    const other = [...this.#down.values()].find((each) => each !== before);
    if (before) this.#down.set(event.pointerId, event);
    if (this.#painting) this.layers.mask.extend(this.#point(event));
    else if (before) {
      if (other) this.#zoomAt(between(before, other), apart(event, other) / apart(before, other) || 1);
      const [dx, dy] = ["clientX", "clientY"].map((axis) => (event[axis] - before[axis]) / this.#down.size);
      this.#place(this.#view.x + dx, this.#view.y + dy, this.#view.scale);
    }
    this.#pointer = this.#point(event);
    if (this.brush) this.draw();
  }

  #release(event) {
    this.#down.delete(event.pointerId);
    if (this.#painting) this.layers.mask.trace();
    this.#painting = false;
    this.draw();
  }

  /** Lay what `draw` draws over the picture, but only inside the mask or only outside it. */
  #masked(pen, inside, draw) {
    const { width, height } = this.canvas;
    const sheet = Object.assign(this.#sheet, { width, height }).getContext("2d");
    const { imageSmoothingEnabled, imageSmoothingQuality } = pen;
    Object.assign(sheet, { imageSmoothingEnabled, imageSmoothingQuality }).setTransform(pen.getTransform());
    draw(sheet);
    Object.assign(sheet, { globalCompositeOperation: inside ? "destination-in" : "destination-out", imageSmoothingEnabled: false });
    sheet.drawImage(this.layers.mask.canvas, 0, 0);
    pen.resetTransform();
    pen.drawImage(this.#sheet, 0, 0);
    pen.setTransform(sheet.getTransform());
  }

  /** Once a frame, however often it is asked for. */
  draw() {
    cancelAnimationFrame(this.#pending);
    this.#pending = requestAnimationFrame(() => this.#paint());
  }

  #paint() {
    if (!this.layers || !this.canvas.clientWidth) return;
    const { source, result, inside, heatmap, mask, tinted } = this.layers;
    const { x, y, scale } = this.#view;
    const { canvas } = this;
    const ratio = window.devicePixelRatio;
    canvas.width = canvas.clientWidth * ratio; // Also clears it.
    canvas.height = canvas.clientHeight * ratio;
    const pen = canvas.getContext("2d");
    pen.setTransform(scale * ratio, 0, 0, scale * ratio, x * ratio, y * ratio);
    Object.assign(pen, { imageSmoothingEnabled: scale < 4, imageSmoothingQuality: "high" });
    const layer = (image, alpha) => {
      pen.globalAlpha = alpha;
      pen.drawImage(image, 0, 0);
      pen.globalAlpha = 1;
    };
    const line = (path, colour) => stroke(pen, path, colour, 1.25 / scale);

    layer(result ?? source, 1);
    if (inside) this.#masked(pen, true, (sheet) => sheet.drawImage(inside, 0, 0));
    if (heatmap) layer(heatmap, 0.7);
    const left = Math.max(0, -x / scale);
    const cut = left + this.split * Math.min(source.width, canvas.clientWidth / scale);
    if (this.split > 0) pen.drawImage(source, 0, 0, cut, source.height, 0, 0, cut, source.height);
    if (this.split > 0 && this.split < 1) line(new Path2D(`M${cut} 0V${source.height}`), "#fff");
    if (this.outline && (tinted || this.#painting)) layer(mask.canvas, 0.35);
    // Only outside the mask: a line on its edge would cover a thin crack.
    else if (this.outline) this.#masked(pen, false, (sheet) => stroke(sheet, mask.outline, "#ffd60a", 2.5 / scale));
    if (this.brush && this.#pointer) {
      const circle = new Path2D();
      circle.arc(this.#pointer.x, this.#pointer.y, this.brush.size / scale / 2, 0, 2 * Math.PI);
      line(circle, this.brush.erase ? "#ff8a84" : "#fff");
    }
  }
}
