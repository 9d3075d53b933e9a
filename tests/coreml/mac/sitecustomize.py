"""With this folder on PYTHONPATH and PATH, Python takes the machine for a Mac."""

import os
import platform
from pathlib import Path

# See coremltools/_script.py. The events' file is opened now, since the sandbox would not allow it.
SCRIPT = Path(os.environ["PYTHONPATH"].split(":")[-1], "script.json")
EVENTS = SCRIPT.with_name("events.jsonl").open("a")

platform.system = lambda: "Darwin"
platform.mac_ver = lambda: ("15.3", ("", "", ""), "arm64")
