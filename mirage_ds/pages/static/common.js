export const $ = (id) => document.getElementById(id);

/** `found` is true where the page shows a model's verdicts on photos, and not a dataset's samples. */
export const mode = { found: false };

/** Text always goes in as a text node, never as markup. */
export function element(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children);
  return node;
}

/** How far apart two pointer events are on the screen. */
export const apart = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);

export async function api(path, method = "GET", body = undefined) {
  let response, reply;
  try {
    response = await fetch(`/api/${path}`, { method, body: body instanceof Blob ? body : JSON.stringify(body) });
    reply = await response.json();
  } catch {
    // Either the request or only its reply was lost, so every write is safe to send twice.
    const doubt = method === "GET" ? "" : ", so your last step may not be saved";
    throw new Error(`The server did not answer${doubt}. Check that it is running, and try again.`);
  }
  if (!response.ok) throw Object.assign(new Error(reply.error), { status: response.status });
  return reply;
}

export function loadImage(url) {
  return new Promise((resolve, reject) => {
    const image = new Image();
    image.onload = () => resolve(image);
    image.onerror = () => reject(new Error("A picture did not load. Try again."));
    image.src = url;
  });
}

let fading;
/** Show a message, for longer if it is long or an Error. One that ends in "…" stays until the next. */
export function say(message) {
  const failed = message instanceof Error;
  $("message").textContent = failed ? message.message : message;
  $("message").className = failed ? "error" : "";
  clearTimeout(fading);
  if (failed || !message.endsWith("…")) fading = setTimeout(() => say(""), failed ? 8000 : Math.max(3000, 60 * message.length));
}
