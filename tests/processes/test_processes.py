"""Two real CPU processes, with the real masker."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from support.builds import rows, save_photos
from support.clip_model import save_tiny_clip

from mirage_ds import build

COUNT = 10
# Each rank notes the pairs that it masks. With DIE set, the second is killed as it takes its first. Which
# rank takes a task is a race, so the first holds on to its own until the second has had one.
RANK = """
import hashlib, os, signal, time
from mirage_ds.cli import main
from mirage_ds.masks import registry

load = registry.load_masker

def spying(spec, device):
    masker, rank = load(spec, device), os.environ["RANK"]
    heatmaps = masker.heatmaps

    def noted(pairs):
        if rank == "1" and os.environ.get("DIE"):
            open("second.died", "w").close()
            os.kill(os.getpid(), signal.SIGKILL)
        if rank == "1":
            open("second.masked", "w").close()
        while not os.path.exists("second.died" if os.environ.get("DIE") else "second.masked"):
            time.sleep(0.01)
        with open("masked.log", "a") as log:
            log.writelines(f"{rank} {hashlib.sha1(pair.edited.tobytes()).hexdigest()}\\n" for pair in pairs)
        return heatmaps(pairs)

    masker.heatmaps = noted
    return masker

registry.load_masker = spying
main()
"""


@pytest.fixture
def options(tmp_path, catalogue, server, hub_model):
    hub_model("facebook/dinov2-small"), hub_model("timm/resnet18.a1_in1k")
    return {
        "source": save_photos(tmp_path / "cap", size=(128, 128)),
        "editor": "gemini",
        "defects": catalogue,
        "clip": save_tiny_clip("clip"),
        "clip_rule": "off",
        "count": COUNT,
        "max_cost": 5,
        "work": tmp_path / "shared",
    }


def launch(options, out, **environment):
    Path("rank.py").write_text(RANK, encoding="utf-8")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items() if name != "source"]
    # --multi_gpu makes it start several processes. Without GPUs they run on the CPU.
    launcher = [
        "--multi_gpu",
        "--num_processes=2",
        "--main_process_ip=127.0.0.1",
        f"--main_process_port={port}",
    ]
    command = [
        sys.executable,
        "-m",
        "accelerate.commands.launch",
        *launcher,
        "rank.py",
        "build",
        options["source"],
    ]
    environment = (
        os.environ | {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"} | environment
    )
    return subprocess.run([*command, f"--out={out}", *flags], env=environment, capture_output=True, text=True)


@pytest.mark.skipif(sys.platform == "win32", reason="it needs SIGKILL and a named loopback interface")
def test_ranks_share_the_work_survive_a_kill_and_give_the_rows_of_one_process(options, server):
    assert launch(options, "killed", DIE="1").returncode != 0
    assert not Path("killed/mirage.json").exists()
    Path("masked.log").unlink(missing_ok=True)
    rerun = launch(options, "killed")
    assert rerun.returncode == 0, rerun.stderr
    assert len(server.log) == COUNT, "one process buys, and nothing twice"
    ranks, pairs = zip(
        *map(str.split, Path("masked.log").read_text(encoding="utf-8").splitlines()), strict=True
    )
    assert "1" in ranks and len(set(pairs)) == len(pairs), "the second rank works, and on other pairs"

    threads = torch.get_num_threads()
    torch.set_num_threads(threads + 1)
    try:
        build(out="one", **options)
    finally:
        torch.set_num_threads(threads)
    assert len(rows("one")) == COUNT and rows("one") == rows("killed")


def test_num_processes_launches_the_workers_and_reports_one_that_dies(options, monkeypatch):
    from mirage_ds import MirageError
    from mirage_ds.processes import pool

    spawn, children = pool.WorkerPool._spawn, []

    def doomed(self, index):
        children.append(spawn(self, index))
        if len(children) == 2:
            children[1].kill()
        return children[-1]

    monkeypatch.setattr(pool.WorkerPool, "_spawn", doomed)
    options |= {"count": 4, "clip": "none"}
    with pytest.raises(MirageError, match="worker process died"):
        build(out="two", num_processes=2, **options)
    build(out="two", num_processes=2, **options)
    build(out="one", **options)
    assert rows("one") == rows("two") and len(children) == 4
    assert all(child.poll() is not None for child in children)
