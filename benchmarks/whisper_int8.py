"""Quantizes whisper-tiny, as one file, on ten spoken sentences, and transcribes ten others.

usage: whisper_int8.py MODELWHY
"""

import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import real_samples
from export_cache import ROOT
from processes import run
from quantized_peers import samples_of

START = (50258, 50259, 50359, 50363)  # transcribe English, without timestamps
END = 50257


def transcripts(path: Path, spectrograms: real_samples.Calls, most: int) -> list[list[int]]:
    import torch
    from executorch.runtime import Runtime

    # isort: split
    from executorch.kernels import quantized  # noqa: F401

    program = Runtime.get().load_program(path)
    encoder, decoder = program.load_method("encoder"), program.load_method("decoder")
    texts = []
    for (features,) in spectrograms:
        encoded, tokens = encoder.execute([torch.tensor(features)])[0], list(START)
        for position in range(most - 1):
            step = [torch.tensor([[tokens[position]]]), encoded, torch.tensor([position])]
            best = int(np.argmax(decoder.execute(step)[0]))
            if position + 1 == len(tokens):
                tokens.append(best)
            if tokens[-1] == END:
                break
        texts.append(tokens)
    return texts


def main(modelwhy: str) -> None:
    sys.path.insert(0, str(ROOT / "tests/executorch"))
    pretrained: Any = __import__("pretrained")
    from transformers import WhisperTokenizer

    old, samples = pretrained.whisper() / "model.pte", samples_of("whisper-encoder")
    unseen = real_samples.load(samples / "unseen.npz")
    with tempfile.TemporaryDirectory() as folder:
        new = Path(folder, "int8.pte")
        given = "--allow", "int8", "--inputs", str(samples / "given.npz")
        print(run(modelwhy, "fix", str(old), "-o", str(new), *given).output)
        print(f"{new.stat().st_size / old.stat().st_size:.2f} of the size")
        before, after = (transcripts(path, unseen, pretrained.CACHE_LENGTH) for path in (old, new))
    print(f"{sum(map(list.__eq__, before, after))} of {len(before)} transcripts are the same")
    words = WhisperTokenizer.from_pretrained("openai/whisper-tiny")
    for pair in zip(before, after, strict=True):
        if pair[0] != pair[1]:
            print(*(words.decode(one, skip_special_tokens=True) for one in pair), sep="\n")


if __name__ == "__main__":
    main(sys.argv[1]) if len(sys.argv) == 2 else sys.exit(__doc__)
