"""Photographs, text and speech that packages ship, as the inputs of pretrained models.

Each function gives two lists of calls: one for a quantizer, and one that no quantizer sees. The two
share no photograph, saying or recording. requirements.txt names the Debian packages.
"""

import random
import subprocess
from pathlib import Path
from typing import Any

import numpy as np

Calls = list[tuple[Any, ...]]

OPENCV = Path("/usr/share/doc/opencv-doc/examples/data")
OPENCV_PHOTOS = """aero1 aloeL apple baboon board building butterfly fruits home leuvenA messi5
    orange squirrel_cls stuff"""
SKIMAGE_PHOTOS = "astronaut chelsea coffee rocket"
SPHINX = Path("/usr/share/pocketsphinx/test/data")
RATE = 16_000


def installed(path: Path, package: str) -> Path:
    if not path.exists():
        raise SystemExit(f"{path} is missing; install Debian's {package}")
    return path


def photos() -> list[Any]:
    import skimage.data
    from PIL import Image
    from sklearn.datasets import load_sample_images

    paths = [installed(OPENCV, "opencv-doc") / f"{name}.jpg" for name in OPENCV_PHOTOS.split()]
    paths += sorted(
        installed(Path("/usr/share/backgrounds/mate/nature"), "mate-backgrounds").glob("*.jpg")
    )
    arrays = [getattr(skimage.data, name)() for name in SKIMAGE_PHOTOS.split()]
    arrays += load_sample_images().images
    return [Image.open(path).convert("RGB") for path in paths] + list(map(Image.fromarray, arrays))


def pictures(crops: int = 4) -> tuple[Calls, Calls]:
    """Crops of 224 pixels, normalized as for ImageNet."""
    import torch
    from torchvision.transforms import v2

    torch.manual_seed(0)
    prepare = v2.Compose(
        [
            v2.RandomResizedCrop(224, scale=(0.3, 1)),
            v2.ToImage(),
            v2.ToDtype(torch.float32, scale=True),
            v2.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
        ]
    )
    sources = photos()
    given, unseen = (
        [(prepare(one)[None].numpy().copy(),) for one in sources[half::2] for _ in range(crops)]
        for half in (0, 1)
    )
    return given, unseen


def sayings(least: int, most: int) -> list[str]:
    """Of so many characters, in a fixed random order."""
    folder = installed(Path("/usr/share/games/fortunes/wisdom"), "fortunes").parent
    texts = [
        " ".join(saying.partition("\t-- ")[0].split())
        for name in ("literature", "science", "wisdom", "education", "food", "work")
        for saying in (folder / name).read_text(errors="replace").split("\n%\n")
    ]
    texts = [text for text in texts if least <= len(text) <= most and text.isprintable()]
    random.Random(0).shuffle(texts)
    return texts


def sentences(model: str, count: int = 64, length: int = 128) -> tuple[Calls, Calls]:
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(model)
    options = {"padding": "max_length", "truncation": True, "return_tensors": "np"}
    encoded = [tokenizer(text, max_length=length, **options) for text in sayings(100, 700)]
    calls = [(one["input_ids"], one["attention_mask"]) for one in encoded[: 2 * count]]
    return calls[:count], calls[count:]


def token_steps(model: str, texts: int = 12, length: int = 128) -> tuple[Calls, Calls]:
    """A token and its position for each call. Each text starts again at position 0."""
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(model)
    tokens = [tokenizer(text)["input_ids"][:length] for text in sayings(650, 2000)]
    given, unseen = (
        [(np.array([[token]]), np.array([i])) for text in part for i, token in enumerate(text)]
        for part in (tokens[:texts], tokens[texts : texts + texts // 2])
    )
    return given, unseen


def sound_of(wav: bytes) -> Any:
    from scipy.signal import resample_poly

    rate = int.from_bytes(wav[24:28], "little")
    return resample_poly(np.frombuffer(wav[44:], "<i2") / 32768, RATE, rate)


def spoken(text: str) -> Any:
    espeak = str(installed(Path("/usr/bin/espeak-ng"), "espeak-ng"))
    command = [espeak, "-s", "150", "--stdout", text]
    return sound_of(subprocess.run(command, capture_output=True, check=True).stdout)


def speech(model: str) -> tuple[Calls, Calls]:
    """Ten spectrograms each: five of people, and five of a synthesizer."""
    from transformers import WhisperFeatureExtractor

    extract = WhisperFeatureExtractor.from_pretrained(model)
    installed(SPHINX, "pocketsphinx-testdata")
    texts = sayings(50, 110)

    def calls(folder: str, half: int) -> Calls:
        sounds = [sound_of(path.read_bytes()) for path in sorted((SPHINX / folder).glob("*.wav"))]
        made = map(spoken, texts[half:10:2])
        mixed = [sound for pair in zip(sounds, made, strict=True) for sound in pair]
        return [(extract(one, sampling_rate=RATE)["input_features"],) for one in mixed]

    return calls("cards", 0), calls("librivox", 1)


def save(path: Path, calls: Calls) -> None:
    np.savez(path, *(np.stack(arrays) for arrays in zip(*calls, strict=True)))


def load(path: Path) -> Calls:
    return list(zip(*np.load(path).values(), strict=True))
