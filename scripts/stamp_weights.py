"""Record in a shipped weights file how it was made. Run it after the script that wrote the file.

python scripts/stamp_weights.py FILE "COMMAND" [COMMIT]
"""

import subprocess
import sys

import onnx
from safetensors.numpy import load_file, save_file

file, command, *named = sys.argv[1:]
commit = subprocess.check_output(["git", "rev-parse", *(named or ["HEAD"])], text=True).strip()
origin = {"commit": commit, "command": command}
if file.endswith(".onnx"):
    model = onnx.load(file)
    onnx.helper.set_model_props(model, origin)
    onnx.save(model, file)
else:
    save_file(load_file(file), file, origin)
