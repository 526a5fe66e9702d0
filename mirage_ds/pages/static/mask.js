// A mask at its photo's resolution, with the brush strokes that correct it.

const canvasOf = (width, height) =>
  Object.assign(document.createElement("canvas"), { width, height }).getContext("2d", { willReadFrequently: true });

export class Mask {
  strokes = [];

  /** `image` is white on black, or null for an empty mask. */
  constructor(image, width, height) {
    this.context = canvasOf(width, height);
    this.canvas = this.context.canvas;
    if (image) this.context.drawImage(image, 0, 0);
    this.original = this.context.getImageData(0, 0, width, height);
    const { data } = this.original;
    for (let i = 0; i < data.length; i += 4) {
      data[i + 3] = data[i];
      data[i + 2] = 0; // Leaves yellow where the mask is white.
    }
    this.#replay();
  }

  /** Find the pixel edges between inside and outside, and the box around them. */
  trace() {
    const { data, width, height } = this.context.getImageData(0, 0, this.canvas.width, this.canvas.height);
    const inside = (x, y) => x >= 0 && y >= 0 && x < width && y < height && data[4 * (y * width + x) + 3] > 127;
    const path = (this.outline = new Path2D());
    const edge = (x, y, dx, dy) => (path.moveTo(x, y), path.lineTo(x + dx, y + dy));
    let [left, top, right, bottom] = [width, height, 0, 0];
    for (let y = 0; y < height; y++) {
      for (let x = 0; x < width; x++) {
        if (!inside(x, y)) continue;
        if (!inside(x, y - 1)) edge(x, y, 1, 0), (top = Math.min(top, y));
        if (!inside(x, y + 1)) edge(x, y + 1, 1, 0), (bottom = y + 1);
        if (!inside(x - 1, y)) edge(x, y, 0, 1), (left = Math.min(left, x));
        if (!inside(x + 1, y)) edge(x + 1, y, 0, 1), (right = Math.max(right, x + 1));
      }
    }
    this.box = right ? { x: left, y: top, width: right - left, height: bottom - top } : null;
  }

  begin(point, size, erase) {
    this.strokes.push({ points: [], size, erase });
    this.extend(point);
  }

  extend(point) {
    const stroke = this.strokes.at(-1);
    stroke?.points.push(point);
    if (stroke) this.#paint(stroke, stroke.points.length - 1);
  }

  eraseAll() {
    this.begin({ x: 0, y: 0 }, 2 * (this.canvas.width + this.canvas.height), true);
    this.trace();
  }

  /** Take back the last `count` strokes. */
  undo(count = 1) {
    this.strokes.splice(-count);
    this.#replay();
  }

  #replay() {
    this.context.putImageData(this.original, 0, 0);
    for (const stroke of this.strokes) stroke.points.forEach((_, index) => this.#paint(stroke, index));
    this.trace();
  }

  #paint({ points, size, erase }, index) {
    const [from, to] = [points[Math.max(index - 1, 0)], points[index]];
    const globalCompositeOperation = erase ? "destination-out" : "source-over";
    Object.assign(this.context, { globalCompositeOperation, lineWidth: size, lineCap: "round", strokeStyle: "#ff0" });
    this.context.beginPath();
    this.context.moveTo(from.x, from.y);
    this.context.lineTo(to.x + 0.01, to.y); // A line of no length would leave no dot.
    this.context.stroke();
  }

  /** A PNG, pure white on black. */
  toBlob() {
    const { width, height } = this.canvas;
    const pixels = this.context.getImageData(0, 0, width, height);
    const { data } = pixels;
    for (let i = 0; i < data.length; i += 4) {
      data[i] = data[i + 1] = data[i + 2] = data[i + 3] > 127 ? 255 : 0;
      data[i + 3] = 255;
    }
    const flat = canvasOf(width, height);
    flat.putImageData(pixels, 0, 0);
    return new Promise((resolve) => flat.canvas.toBlob(resolve));
  }
}
