import os
import struct
import subprocess
import sys
import zlib

import pytest
from PIL import Image
from support.picture_files import saved

CAPPED = """
import resource, sys
from pathlib import Path
from mirage_ds.errors import MirageError
from mirage_ds.sources.images import read_image
from mirage_ds.sources.pairs import read_pairs
from mirage_ds.sources.text_files import read_toml

resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
for path in sorted(Path(sys.argv[1]).iterdir()):
    try:
        print(len({".csv": read_pairs, ".toml": read_toml}.get(path.suffix, read_image)(path)), "rows")
    except MirageError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_in_1_gib_a_large_photo_is_read_and_what_is_past_a_limit_is_refused(tmp_path):
    Image.new("RGB", (6000, 4000)).save(tmp_path / "a.jpg")
    bomb = bytearray(saved(Image.new("RGB", (1, 1))))
    bomb[16:24] = struct.pack(">II", 60000, 60000)
    bomb[29:33] = struct.pack(">I", zlib.crc32(bomb[12:29]))
    (tmp_path / "b.png").write_bytes(bomb)
    for name in ("c.csv", "c.png", "c.toml"):
        with (tmp_path / name).open("wb") as file:
            file.truncate(2**31)
    result = subprocess.run(
        [sys.executable, "-c", CAPPED, tmp_path],
        capture_output=True,
        encoding="utf-8",
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        check=False,
    )
    assert result.returncode == 0, result.stderr
    expected = ["4000 rows", "80 megapixels", "than 32 MiB", "than 1 GiB", "than 2 MiB"]
    for line, part in zip(result.stdout.splitlines(), expected, strict=True):
        assert part in line
