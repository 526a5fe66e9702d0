"""A Gemini look-alike on loopback that takes its time, for measuring the edit stage through the real SDK."""

import base64
import json
import os
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

import cv2
import numpy as np

from mirage_ds.align.drift import simulate_editor
from mirage_ds.sources.images import encode_png, read_image
from mirage_ds.store.results import Result
from mirage_ds.store.workspace import Workspace


class SlowGemini(ThreadingHTTPServer):
    """Answers every edit with a dark spot in the middle of the picture."""

    request_queue_size = 64

    def __init__(self, latency: float, workspace: Workspace, *, drifts: bool = False) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.latency, self.drifts, self._workspace = latency, drifts, workspace
        self.spans: list[tuple[float, float]] = []
        own = {
            name: value for name, value in os.environ.items() if not name.startswith(("GOOGLE_", "GEMINI_"))
        }
        self.environment = own | {
            "GOOGLE_GEMINI_BASE_URL": f"http://127.0.0.1:{self.server_port}",
            "GEMINI_API_KEY": "for-the-benchmark",
        }

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *error: object) -> None:
        self.shutdown()
        self.server_close()

    @property
    def replies(self) -> int:
        return len(self.spans)

    @property
    def seconds(self) -> float:
        """From the first request to the last reply."""
        return max(end for _, end in self.spans) - min(start for start, _ in self.spans)

    @property
    def masked(self) -> int:
        """How many heatmaps had been stored when the last reply left."""
        last = max(end for _, end in self.spans)
        files = self._workspace.root.glob("results/*/*.json")
        heats = [
            heat for file in files for heat in Result.model_validate_json(file.read_bytes()).heats.values()
        ]
        return sum(self._workspace.picture(heat.picture).stat().st_mtime < last for heat in heats)


class _Handler(BaseHTTPRequestHandler):
    server: SlowGemini

    def log_message(self, format: str, *args: Any) -> None:
        """Keep the benchmark's output clean."""

    def do_POST(self) -> None:
        began = time.time()
        parts = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["contents"][0]["parts"]
        sent = next(part["inlineData"]["data"] for part in parts if "inlineData" in part)
        picture = read_image(base64.urlsafe_b64decode(sent)).copy()
        cv2.circle(
            picture, (picture.shape[1] // 2, picture.shape[0] // 2), 12 + self.server.replies % 16, 0, -1
        )
        if self.server.drifts:
            picture = simulate_editor(picture, np.random.default_rng(self.server.replies))
        image = {"mimeType": "image/png", "data": base64.b64encode(encode_png(picture)).decode()}
        candidate = {"content": {"parts": [{"inlineData": image}]}, "finishReason": "STOP"}
        body = json.dumps({"candidates": [candidate]}).encode()
        time.sleep(max(0, began + self.server.latency - time.time()))
        self.server.spans.append((began, time.time()))
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
