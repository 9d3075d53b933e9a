"""With this folder on PYTHONPATH and PATH, Python takes the machine for a Mac."""

import platform

platform.system = lambda: "Darwin"
platform.mac_ver = lambda: ("15.3", ("", "", ""), "arm64")
