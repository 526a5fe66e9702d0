"""Time the review page on 13,500 samples of 1024 x 1024: `python tests/review/measure_review.py`."""

import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path
from queue import Queue

import cv2
import numpy as np
import psutil
from skimage import data

sys.path.insert(0, str(Path(__file__).parents[1]))
from support.pages import attempt, chromium, visiting, with_margin

from mirage_ds.pages.server import LOOPBACK, serve
from mirage_ds.review.review_app import review_app
from mirage_ds.review.reviews import Reviews
from mirage_ds.store.workspace import Decision, Workspace

LOADED = "() => tiles.firstChild && [...tiles.children].every(tile => tile.firstChild.naturalWidth)"


def clocks():
    browser = [each.cpu_times() for each in psutil.Process().children(True) if "chrom" in each.name()]
    return np.array([time.process_time(), sum(each.user + each.system for each in browser), time.monotonic()])


@contextmanager
def timed(name, repeats=1):
    start = clocks()
    yield
    server, browser, elapsed = (clocks() - start) / repeats
    print(f"{name}: server {server:.2f} CPU s, browser {browser:.2f} CPU s, elapsed {elapsed:.2f} s")


def fill(work):
    """Samples take turns on 100 pictures, which is more than a screen shows."""
    rng, model = np.random.default_rng(0), attempt(work, "x")
    photo = cv2.resize(np.dstack([data.brick(), data.grass(), data.gravel()]), (1024, 1024))
    pictures = []
    for number in range(100):
        mask = cv2.circle(np.zeros((1024, 1024), np.uint8), (100 + 8 * number, 500), 60, 1, -1) > 0
        image = work.put(np.where(mask[..., None], photo // 3, photo))
        pictures.append({"source": work.put(photo), "image": image, "edit": image, "mask": work.put(mask)})
    for category in range(27):
        outcomes = []
        for number in range(500):
            fields = {"id": f"s{category}-{number}", "category": f"part {category}"}
            scores = {"change_score": rng.random(), "similarities": with_margin(rng.random() / 10)}
            sample = model.sample.model_copy(update=fields | scores)
            outcomes.append(model.model_copy(update=pictures[number % 100] | {"sample": sample}))
            if number % 10 == 0:
                work.decide(sample.id, Decision(verdict="accept"))
        work.save_outcomes(f"part {category}", outcomes)


def main(folder):
    fill(Workspace(folder))
    with timed("read the work folder"):
        app = review_app(Reviews(folder))
    urls = Queue()
    threading.Thread(target=serve, args=[app, LOOPBACK, 0, urls.put], daemon=True).start()
    url = urls.get()
    with chromium() as browser, visiting(browser, f"{url}api/version") as page:
        page.set_default_timeout(600_000)

        def reach(position):
            page.wait_for_function(
                "text => position.textContent === text", arg=f"{position} of 13,500", polling=20
            )

        with timed("open the page, to the first sample"):
            page.goto(url)
            reach(1)
        with timed("then to a screen of thumbnails"):
            page.wait_for_function(LOADED, polling=20)
        with timed("accept, to the next sample", 20):
            for position in range(2, 22):
                page.keyboard.press("a")
                reach(position)
        with timed("sort again"):
            page.select_option("[name=order]", "low")
            reach(1)
        page.on("dialog", lambda dialog: dialog.accept())
        with timed("reject all"):
            page.click("#reject-all")
            page.wait_for_function("() => counts.textContent.startsWith('0 kept')", polling=200)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
