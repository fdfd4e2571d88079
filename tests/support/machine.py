"""With EMULATE=aarch64, test programs are cross-compiled and run under qemu."""

import os
from pathlib import Path

EMULATED = bool(os.environ.get("EMULATE"))
ARM_TOOLS = "aarch64-linux-gnu-"
ARM_FLAGS = ["-mbranch-protection=standard"]
# Each machine is a page size and a processor. Only `max` checks pointers' signatures.
ARM_MACHINES = {"4k": (4096, "cortex-a72"), "16k-signed": (16384, "max,pauth-impdef=on"),
                "64k-signed": (65536, "max,pauth-impdef=on")}


def is_for_arm(path):
    if not Path(path).is_file():
        return False
    with open(path, "rb") as file:
        header = file.read(20)
    return header.startswith(b"\x7fELF") and header[18] == 183


def emulate_if_needed(command, environment, root):
    """The preloaded library is for the program, not for the emulator."""
    if not EMULATED or not is_for_arm(command[0]):
        return command
    preload = environment.pop("LD_PRELOAD", "")
    return ["qemu-aarch64", "-L", str(root), "-E", f"LD_PRELOAD={preload}", *command]
