"""Records PyTorch and ExecuTorch with perf as each generates with the state-space model.

usage: flame_graphs.py OUT_DIR [NAME]

NAME is ssm-mulsum (the default) or ssm-mm. Each runtime reads a prompt and then generates, several
times over. PyTorch takes the prompt whole; the .pte takes one token a call. For each, this writes
RUNTIME.perf (the text of `perf script`), RUNTIME.folded and RUNTIME.svg (by flamegraph.pl).

Needs perf, and flamegraph.pl from Debian's libdevel-nytprof-perl or in $FLAMEGRAPH.
"""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
from corpus import exporter, path_of
from executorch.runtime import Runtime

MODELWHY = Path(__file__).resolve().parents[1] / "build/release/modelwhy"
DEBIAN_FLAMEGRAPH = "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"
PROMPT_TOKENS = 32
NEW_TOKENS = 16
GENERATIONS = 5
SAMPLES_A_SECOND = 499
SETTLE_SECONDS = 0.5  # for the last runtime's threads to stop spinning

Step = Callable[[Any, Any], Any]  # tokens and a state give logits and a state


def whole_prompt(model: Any, tokens: Any, state: Any) -> Any:
    """The model's forward for many tokens at once, as a PyTorch language model reads a prompt."""
    x = model.embed(tokens)
    state = state.clone()
    for i in range(model.layers):
        keep = torch.sigmoid(model.decay[i])
        states = (1 - keep) * (model.norms[i](x) @ model.into[i].T)
        for row in states:
            state[i] = row.add_(keep * state[i])
        x = x + states @ model.out[i].T
    return model.head(x[-1:]), state


def token_by_token(step: Step, tokens: Any, state: Any) -> Any:
    for token in tokens.split(1):
        logits, state = step(token, state)
    return logits, state


def generate(read_prompt: Step, step: Step, prompt: Any, state: Any) -> list[int]:
    logits, state = read_prompt(prompt, state)
    tokens = []
    for _ in range(NEW_TOKENS):
        tokens.append(int(logits.argmax()))
        logits, state = step(torch.tensor(tokens[-1:]), state)
    return tokens


@contextlib.contextmanager
def recording(data: Path) -> Iterator[None]:
    """Samples this process. The wheels have no frame pointers, so stacks are unwound by DWARF."""
    commands, command_end = os.pipe()
    answer_end, answers = os.pipe()
    sampling = f"-e cpu-clock -F {SAMPLES_A_SECOND} --call-graph dwarf,32768 -m 8M"
    control = f"-p {os.getpid()} -D -1 --control fd:{commands},{answers}"  # starts when told to
    perf = subprocess.Popen(
        ["perf", "record", "-q", "-N", "-o", data, *sampling.split(), *control.split()],
        pass_fds=(commands, answers),
    )
    os.close(answers)
    os.write(command_end, b"enable\n")
    if not os.read(answer_end, 16):
        sys.exit("perf could not record; see /proc/sys/kernel/perf_event_paranoid")
    try:
        yield
    finally:
        perf.send_signal(signal.SIGINT)
        perf.wait()


def draw(data: Path, stem: Path) -> None:
    text, folded = stem.with_suffix(".perf"), stem.with_suffix(".folded")
    with text.open("w") as file:
        subprocess.run(["perf", "script", "--no-inline", "-i", data], check=True, stdout=file)
    subprocess.run([MODELWHY, text, "--report", folded], check=True, stdout=subprocess.DEVNULL)
    flamegraph = os.environ.get("FLAMEGRAPH", DEBIAN_FLAMEGRAPH)
    with stem.with_suffix(".svg").open("w") as file:
        subprocess.run(["perl", flamegraph, "--title", stem.name, folded], check=True, stdout=file)


def main(out: Path, name: str = "ssm-mulsum") -> None:
    out.mkdir(parents=True, exist_ok=True)
    torch.set_grad_enabled(False)
    torch.set_num_threads(len(os.sched_getaffinity(0)))  # ExecuTorch takes them all
    torch.manual_seed(0)  # as when it was exported
    model = exporter.RECIPES["ssm-mm"]().model.eval()  # PyTorch runs the model as first written
    prompt, state = torch.randint(8000, (PROMPT_TOKENS,)), torch.zeros(40, 512)
    method = Runtime.get().load_program(path_of(name)).load_method("forward")

    def step(token: Any, state: Any) -> Any:
        return method.execute([token, state])

    runs: dict[str, tuple[Step, Step]] = {
        "pytorch": (lambda tokens, state: whole_prompt(model, tokens, state), model),
        "executorch": (lambda tokens, state: token_by_token(step, tokens, state), step),
    }
    texts = [generate(*steps, prompt, state) for steps in runs.values()]  # this also warms them
    if texts[0] != texts[1]:
        sys.exit(f"the runtimes generate different tokens: {texts}")
    with tempfile.TemporaryDirectory() as folder:
        for runtime, steps in runs.items():
            time.sleep(SETTLE_SECONDS)
            with recording(Path(folder, runtime)):
                start = time.perf_counter()
                for _ in range(GENERATIONS):
                    generate(*steps, prompt, state)
                seconds = (time.perf_counter() - start) / GENERATIONS
            print(f"{runtime}: {seconds:.3f} s for {PROMPT_TOKENS} + {NEW_TOKENS} tokens")
        for runtime in runs:
            draw(Path(folder, runtime), out / runtime)


if __name__ == "__main__":
    if not 2 <= len(sys.argv) <= 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), *sys.argv[2:])
