"""Files with names that look like code. Each writer gives its path, and the names to be shown."""

NAMES = [
    "</script><img src=x onerror=alert(1)>",
    "=cmd()",
    "\x1b[2J\x1b[31m",
    "<!--<script>",
    "a|b `c` **d** [e](f) @g #1 &amp https://h www.i $j$",
]


def spelled(names):
    return {name.replace("\x1b", r"\x1b") for name in names}


def hostile_plan(folder):
    """A log of Core ML's compute plan, with an op of each name."""
    path = folder / "plan.log"
    devices = ("CPU", "NeuralEngine")
    path.write_text(
        "".join(
            f"operation ios17.{name}, device <ML{devices[i % 2]}ComputeDevice: 0x1>, cost 20%\n"
            for i, name in enumerate(NAMES)
        )
    )
    return path, spelled(NAMES)


def hostile_stacks(folder):
    path = folder / "stacks.folded"
    path.write_text("".join(f"main;{name} 5\n" for name in NAMES[:-1]))
    return path, spelled(name.removesuffix("()") for name in NAMES[:-1])  # as a function is named
