"""Photographs and text that installed packages ship."""

import importlib.util
import pydoc_data.topics
import random
from pathlib import Path

PHOTOGRAPHS = (
    "astronaut brick camera chelsea coffee coins grass gravel hubble_deep_field ihc moon motorcycle_left rocket page"
)


def paragraphs():
    """The prose of Python's language reference."""
    pages = dict.fromkeys(page for _, page in sorted(pydoc_data.topics.topics.items()))
    prose = (part for page in pages for part in page.split("\n\n") if len(part) > 200 and part[0].isalpha())
    return list(dict.fromkeys(" ".join(part.split()) for part in prose))


def crops(half, count):
    """Of one half of scikit-image's photographs, 0 or 1, as ImageNet's classifiers take them."""
    from PIL import Image
    from torchvision.transforms import functional

    folder = Path(importlib.util.find_spec("skimage").origin).parent / "data"
    images = [Image.open(next(folder.glob(f"{name}.*"))).convert("RGB") for name in PHOTOGRAPHS.split()[half::2]]
    chance = random.Random(half)
    for number in range(count):
        image = images[number % len(images)]
        side = int(min(image.size) * chance.uniform(0.5, 1))
        top, left = chance.randint(0, image.height - side), chance.randint(0, image.width - side)
        crop = functional.to_tensor(functional.resized_crop(image, top, left, side, side, [224, 224]))
        yield functional.normalize(crop, [0.485, 0.456, 0.406], [0.229, 0.224, 0.225])[None].numpy()
