"""A writable Hugging Face Hub on loopback, for the real client.

with Hub() as hub:
    subprocess.run([...], env=os.environ | hub.env)  # or `hub.connect(monkeypatch)` for this process
    hub.repos["mirage/mvtec-synth"].files, .commits, .private
"""

import base64
import hashlib
import json
import re
import tempfile
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

TOKEN = "hf_loopbackWriter"
READ_TOKEN = "hf_loopbackReader"
USER = "mirage"
_KIND = "(?:datasets|models)"
_REPO = r"([\w.-]+/[\w.-]+)"


@dataclass
class Commit:
    sha: str
    files: dict
    added: list
    deleted: list
    title: str = "Update"


@dataclass
class Repo:
    private: bool
    history: list = field(default_factory=list)

    @property
    def files(self):
        return self.history[-1].files

    @property
    def commits(self):
        """Those after the one that the Hub makes with the repository."""
        return self.history[1:]

    def commit(self, added, deleted=(), title="Update"):
        before = self.files if self.history else {}
        files = {name: content for name, content in (before | added).items() if name not in deleted}
        sha = hashlib.sha1(repr((len(self.history), [_oid(each) for each in files.values()])).encode())
        self.history.append(Commit(sha.hexdigest(), files, list(added), list(deleted), title))
        return sha.hexdigest()

    def at(self, revision):
        return next((each for each in self.history if each.sha == revision), self.history[-1])


class Answer(Exception):
    def __init__(self, status, code=""):
        self.status, self.code = status, code


def _oid(content):
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


class Hub:
    """`requests` lists (method, path). `before_commit`, if set, is called as a commit arrives.

    Requests whose path matches `silent` get no answer. Bodies are read a MiB every `seconds_a_mib`.
    """

    def __init__(self):
        self.repos, self.blobs, self.requests = {}, {}, []
        self.before_commit = self.silent = None
        self.seconds_a_mib = 0
        self.closing = threading.Event()

    def __enter__(self):
        self._home = tempfile.TemporaryDirectory(prefix="mirage-hub-")
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.hub = self
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.cache = Path(self._home.name)
        self.env = {
            "HF_ENDPOINT": self.url,
            "HF_TOKEN": TOKEN,
            "HF_HUB_OFFLINE": "0",
            "HF_HUB_DISABLE_XET": "1",
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "HF_UPDATE_DOWNLOAD_COUNTS": "0",
            "HF_HUB_CACHE": str(self.cache / "hub"),
            "HF_DATASETS_CACHE": str(self.cache / "datasets"),
        }
        return self

    def __exit__(self, *error):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()
        self._home.cleanup()

    def connect(self, monkeypatch):
        """Point the libraries in this process here. They read the environment only once, when imported."""
        import datasets
        from huggingface_hub import HfFileSystem, constants, hf_api

        monkeypatch.setenv("HF_TOKEN", TOKEN)
        template = self.url + "/{repo_id}/resolve/{revision}/{filename}"
        for owner, name, value in [
            (constants, "ENDPOINT", self.url),
            (constants, "HUGGINGFACE_CO_URL_TEMPLATE", template),
            (constants, "HF_HUB_OFFLINE", False),
            (constants, "HF_HUB_DISABLE_XET", True),
            (constants, "HF_HUB_CACHE", self.env["HF_HUB_CACHE"]),
            (hf_api.api, "endpoint", self.url),
            (datasets.config, "HF_ENDPOINT", self.url),
            (datasets.config, "HF_HUB_OFFLINE", False),
            (datasets.config, "HF_DATASETS_CACHE", self.cache / "datasets"),
            # Or `datasets` asks the dataset viewer, on another host. A child that calls `load_dataset` on a
            # repository must set this itself: it has no variable.
            (datasets.config, "USE_PARQUET_EXPORT", False),
        ]:
            monkeypatch.setattr(owner, name, value)
        HfFileSystem.clear_instance_cache()

    def create(self, name, files=None, *, private=True):
        self.repos[name] = Repo(private)
        self.repos[name].commit({".gitattributes": b"*.parquet filter=lfs\n"} | (files or {}))
        return self.repos[name]

    def downloads(self):
        """The repository files whose content was asked for."""
        found = (re.search(r"/resolve/\w+/(.+)", path) for method, path in self.requests if method == "GET")
        return {match[1] for match in found if match}


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def route(self):
        self.hub = self.server.hub
        url = urlsplit(self.path)
        path, self.query = unquote(url.path), parse_qs(url.query)
        self.body, length = bytearray(), int(self.headers.get("Content-Length", 0))
        while chunk := self.rfile.read(min(length - len(self.body), 1 << 20)):
            self.body += chunk
            self.hub.closing.wait(self.hub.seconds_a_mib * len(chunk) / (1 << 20))
        self.body = bytes(self.body)
        self.token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        self.hub.requests.append((self.command, path))
        if self.hub.silent and re.search(self.hub.silent, path):
            self.hub.closing.wait()
            return
        routes = {
            "/api/whoami-v2": self.whoami,
            "/api/validate-yaml": dict,
            "/api/repos/create": self.create,
            f"/api/{_KIND}/{_REPO}(?:/revision/(.+))?": self.info,
            f"/api/{_KIND}/{_REPO}/auth-check/write": lambda name: self.repo(name, write=True) and {},
            f"/api/{_KIND}/{_REPO}/settings": self.settings,
            f"/api/{_KIND}/{_REPO}/preupload/.+": self.preupload,
            f"/api/{_KIND}/{_REPO}/commit/.+": self.commit,
            f"/api/{_KIND}/{_REPO}/commits/(.+)": self.commits,
            f"/api/{_KIND}/{_REPO}/super-squash/.+": self.squash,
            f"/api/{_KIND}/{_REPO}/tree/([^/]+)/?(.*)": self.tree,
            f"/api/{_KIND}/{_REPO}/paths-info/([^/]+)": self.paths_info,
            f"(?:/datasets)?/{_REPO}.git/info/lfs/objects/batch": self.batch,
            f"(?:/datasets)?/{_REPO}/resolve/([^/]+)/(.+)": self.resolve,
            r"/upload/(\w+)": self.upload,
        }
        try:
            for pattern, handle in routes.items():
                if match := re.fullmatch(pattern, path):
                    if (reply := handle(*match.groups())) is not None:
                        self.send(200, json.dumps(reply).encode(), {"Content-Type": "application/json"})
                    return
            raise Answer(404)
        except Answer as answer:
            self.send(answer.status, b"{}", {"X-Error-Code": answer.code})

    do_GET = do_HEAD = do_POST = do_PUT = route

    def send(self, status, content, headers):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(content)}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    def repo(self, name, write=False):
        repo = self.hub.repos.get(name)
        if repo is None or (repo.private and self.token not in (TOKEN, READ_TOKEN)):
            raise Answer(404, "RepoNotFound")
        if write:
            self.may_write(name)
        return repo

    def may_write(self, name):
        if self.token != TOKEN or not name.startswith(f"{USER}/"):
            raise Answer(403)

    def whoami(self):
        if self.token not in (TOKEN, READ_TOKEN):
            raise Answer(401)
        return {"name": USER}

    def create(self):
        request = json.loads(self.body)
        name = f"{request['organization']}/{request['name']}"
        self.may_write(name)
        if name not in self.hub.repos:
            self.hub.create(name, private=request.get("visibility") == "private")
        return {"url": f"{self.hub.url}/datasets/{name}"}

    def info(self, name, revision):
        repo = self.repo(name)
        return {"id": name, "sha": repo.at(revision).sha, "private": repo.private}

    def settings(self, name):
        self.repo(name, write=True).private = json.loads(self.body)["visibility"] == "private"
        return {}

    def preupload(self, name):
        self.repo(name, write=True)
        paths = [file["path"] for file in json.loads(self.body)["files"]]
        modes = {path: "lfs" if path.endswith((".parquet", ".jpg", ".onnx")) else "regular" for path in paths}
        return {"files": [{"path": p, "uploadMode": m, "shouldIgnore": False} for p, m in modes.items()]}

    def batch(self, name):
        objects = json.loads(self.body)["objects"]
        for each in objects:
            each["actions"] = {"upload": {"href": f"{self.hub.url}/upload/{each['oid']}"}}
        return {"objects": objects}

    def upload(self, oid):
        self.hub.blobs[oid] = self.body
        return {}

    def commit(self, name):
        repo = self.repo(name, write=True)
        if self.hub.before_commit:
            self.hub.before_commit()
        added, deleted = {}, []
        for line in map(json.loads, self.body.splitlines()):
            kind, value = line["key"], line["value"]
            if kind == "header" and value.get("parentCommit") not in (None, repo.history[-1].sha):
                raise Answer(412)
            if kind == "file":
                added[value["path"]] = base64.b64decode(value["content"])
            elif kind == "lfsFile":
                added[value["path"]] = self.hub.blobs[value["oid"]]
            elif kind == "deletedFile":
                deleted.append(value["path"])
        sha = repo.commit(added, deleted, json.loads(self.body.splitlines()[0])["value"]["summary"])
        return {"commitUrl": f"{self.hub.url}/datasets/{name}/commit/{sha}", "commitOid": sha}

    def commits(self, name, revision):
        common = {"authors": [], "date": "2026-01-01T00:00:00.000Z", "message": ""}
        return [{"id": each.sha, "title": each.title, **common} for each in reversed(self.repo(name).history)]

    def squash(self, name):
        repo = self.repo(name, write=True)
        files, repo.history = repo.files, []
        repo.commit(files, title=json.loads(self.body)["message"])
        return {}

    def entries(self, name, revision):
        files = self.repo(name).at(revision).files
        folders = {parent.as_posix() for file in files for parent in Path(file).parents[:-1]}
        return [{"type": "directory", "path": path, "size": 0, "oid": "0" * 40} for path in folders] + [
            {"type": "file", "path": path, "size": len(content), "oid": _oid(content)}
            for path, content in files.items()
        ]

    def tree(self, name, revision, folder):
        prefix = f"{folder}/" if folder else ""
        below = [entry for entry in self.entries(name, revision) if entry["path"].startswith(prefix)]
        if not below:
            raise Answer(404, "EntryNotFound")
        recursive = self.query.get("recursive", [""])[0].lower() == "true"
        return [entry for entry in below if recursive or "/" not in entry["path"].removeprefix(prefix)]

    def paths_info(self, name, revision):
        paths = parse_qs(self.body.decode()).get("paths", [])
        return [entry for entry in self.entries(name, revision) if entry["path"] in paths]

    def resolve(self, name, revision, path):
        commit = self.repo(name).at(revision)
        if path not in commit.files:
            raise Answer(404, "EntryNotFound")
        content, status = commit.files[path], 200
        headers = {"X-Repo-Commit": commit.sha, "ETag": f'"{_oid(content)}"', "Accept-Ranges": "bytes"}
        if wanted := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", "")):
            start, end = int(wanted[1]), min(int(wanted[2] or len(content)), len(content) - 1)
            headers["Content-Range"] = f"bytes {start}-{end}/{len(content)}"
            content, status = content[start : end + 1], 206
        self.send(status, content, headers)
