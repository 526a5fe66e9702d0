"""Work folders to review, and a real browser on a real server."""

import shutil
import threading
from contextlib import contextmanager

import numpy as np
import pytest
from werkzeug.serving import make_server

from mirage_ds.sources.images import encode_png
from mirage_ds.store.results import Edit, Result, save_result
from mirage_ds.store.workspace import Outcome, Workspace
from mirage_ds.study.blinding import blind
from mirage_ds.study.store import GoodPart, Picture, Study, StudyDesign
from mirage_ds.types import Reason, Sample, Similarities

SHAPE = (60, 90)
MARKUP = '<img src=x onerror="document.title=1"><b>crack</b>'
OWN_PAGE = {"Origin": "http://localhost"}
DESKTOP = {"viewport": {"width": 1280, "height": 800}}
PHONE = {"viewport": {"width": 390, "height": 750}, "has_touch": True, "is_mobile": True}
CHROMIUM_FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
]


def rectangle(x=20, y=10, width=12, height=8):
    mask = np.zeros(SHAPE, bool)
    mask[y : y + height, x : x + width] = True
    return mask


def with_margin(margin):
    return Similarities(edited_defect=0.3, edited_normal=0.3 - margin, source_defect=0.1, source_normal=0.1)


def attempt(workspace, name, reason=None, *, without=(), level=40, **fields):
    """A dark rectangle on a light photo. `without` names the pictures that it lacks."""
    source, mask = np.full((*SHAPE, 3), 200, np.uint8), rectangle()
    edit = np.where(mask[..., None], level, source - 10).astype(np.uint8)
    edit[-2:] = source[-2:]
    pictures = {
        "source": workspace.put(source),
        "edit": workspace.put(edit),
        "image": workspace.put(np.where(mask[..., None], edit, source)),
        "mask": workspace.put(mask),
        "heatmap": workspace.put_heatmap(mask.astype(np.float32)),
    }
    usual = {"category": "tile", "defect_type": "crack", "change_score": 0.6, "mask_area": float(mask.mean())}
    stored = Edit(picture=pictures["edit"], exact=pictures["mask"], window=(0, 0, *SHAPE[::-1]))
    save_result(workspace, name, Result(editor="drawn", edit=stored))
    sample = Sample(id=name, source_id="photo", source_file="good/0.png", **usual | fields)
    return Outcome(sample=sample, reason=reason, **pictures | dict.fromkeys(without))


def make_work(folder):
    """Seven attempts, each named for its case."""
    work = Workspace(folder)
    tiles = [
        attempt(work, "plain", similarities=with_margin(0.09)),
        attempt(work, "narrow", similarities=with_margin(0.0001), prompt=MARKUP),
        attempt(work, "faint", change_score=0.05, defect_type=MARKUP),
        attempt(work, "near-miss", Reason.CLIP_C2, similarities=with_margin(-0.001)),
        attempt(work, "unchanged", Reason.UNCHANGED, without=["image", "mask"], change_score=0, mask_area=0),
        attempt(work, "blocked", Reason.BLOCKED, without=["edit", "heatmap", "image", "mask"]),
    ]
    work.save_outcomes("tile", tiles)
    work.save_outcomes("bottle", [attempt(work, "painted", without=["heatmap"], category="bottle")])
    return work


def cards(client):
    return {card["id"]: card for card in client.get("/api/samples").json["cards"]}


def decide(client, *names, headers=OWN_PAGE, seen=None, **decision):
    """As a page would that shows the samples as they are now, or as the card `seen`."""
    shown = {name: seen or cards(client)[name] for name in names}
    samples = [{"id": name, "picture": card["picture"], "mask": card["mask"]} for name, card in shown.items()]
    return client.post("/api/decisions", json={"samples": samples, "decision": decision}, headers=headers)


def undo(client, reply):
    return client.post("/api/undo", json={"steps": reply.json["steps"]}, headers=OWN_PAGE)


def upload(client, name, png):
    return client.post(f"/api/samples/{name}/masks", data=png, headers=OWN_PAGE)


def draw_region(client, name, mask, seen=""):
    photo = client.get(f"/api/samples/{name}").json["outcome"]["source"]
    address = f"/api/samples/{name}/region?photo={photo}&seen={seen}"
    return client.put(address, data=encode_png(mask), headers=OWN_PAGE)


@contextmanager
def serving(app):
    server = make_server("127.0.0.1", 0, app, threaded=True)
    threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
    try:
        yield f"http://127.0.0.1:{server.port}/"
    finally:
        server.shutdown()


@contextmanager
def chromium():
    if not (executable := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("no chromium on PATH")
    library = pytest.importorskip("playwright.sync_api")
    library.expect.set_options(timeout=20_000)
    with library.sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable, args=CHROMIUM_FLAGS)
        yield browser
        browser.close()


@contextmanager
def visiting(browser, url, device=DESKTOP):
    """A fresh visitor. A script error, or anything the content security policy blocks, fails the test."""
    faults = []
    with browser.new_context(**device) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.goto(url)
        yield page
    assert not faults


def swipe(page, *fingers):
    """Each finger is a list of places on the screen, which it touches in turn."""
    session = page.context.new_cdp_session(page)
    for step, places in enumerate([*zip(*fingers, strict=True), ()]):
        kind = "touchEnd" if not places else "touchMove" if step else "touchStart"
        points = [{"id": number, "x": x, "y": y} for number, (x, y) in enumerate(places)]
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})


def click_twice(page, selector, gap_ms):
    """Two clicks on one spot, whatever lies there by the second. The page's own timer keeps the gap."""
    script = """async (button, gap) => {
        const { x, y, width, height } = button.getBoundingClientRect();
        const at = { clientX: x + width / 2, clientY: y + height / 2, detail: 1, bubbles: true };
        const click = () => document.elementFromPoint(at.clientX, at.clientY).closest("button:enabled, body")
            .dispatchEvent(new MouseEvent("click", at));
        click();
        await new Promise((resolve) => setTimeout(resolve, gap));
        click();
    }"""
    page.hover(selector)
    page.locator(selector).evaluate(script, gap_ms)


def lose_reply(page, path):
    """The next request reaches the server, but its reply does not come back."""
    # Not `page.route`, which can miss a request that follows it at once.
    page.evaluate(
        """(path) => {
            const real = window.fetch;
            window.fetch = async (url, options) => {
                if (!String(url).endsWith(path)) return real(url, options);
                window.fetch = real;
                await real(url, options);
                throw new TypeError("Failed to fetch");
            };
        }""",
        path,
    )


def make_study(file, categories, count=1):
    """Flat pictures for each method and each of its categories, lighter from one method to the next."""
    pictures = [
        Picture(method, category, jpeg)
        for number, (method, names) in enumerate(categories.items())
        for category in names
        for _, jpeg in blind({method: [np.full((8, 12), 40 * number, np.uint8)] * count})
    ]
    good = [GoodPart(pictures[0].category, pictures[0].jpeg)]
    design = StudyDesign(datasets={method: method for method in categories})
    return Study.create(file, design, pictures + good)
