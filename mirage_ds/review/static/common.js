export const $ = (id) => document.getElementById(id);

/** Text always goes in as a text node, never as markup. */
export function element(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children);
  return node;
}

export async function api(path, method = "GET", body = undefined) {
  const response = await fetch(`/api/${path}`, {
    method,
    body: body instanceof Blob ? body : JSON.stringify(body),
  }).catch(() => {
    throw new Error("The server does not answer, so nothing was saved. Is mirage-ds still running?");
  });
  const reply = await response.json();
  if (!response.ok) throw Object.assign(new Error(reply.error), { status: response.status });
  return reply;
}

export function loadImage(url) {
  return new Promise((resolve, reject) => {
    const image = new Image();
    image.onload = () => resolve(image);
    image.onerror = () => reject(new Error(`Cannot load the picture ${url}.`));
    image.src = url;
  });
}

let fading;
/** Show a message, or an Error for longer. */
export function say(message) {
  const failed = message instanceof Error;
  $("message").textContent = failed ? message.message : message;
  $("message").className = failed ? "error" : "";
  clearTimeout(fading);
  fading = setTimeout(() => say(""), failed ? 8000 : 3000);
}
