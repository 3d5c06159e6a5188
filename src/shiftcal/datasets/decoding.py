"""From an image file to square RGB pixels."""

import warnings
from io import BytesIO

import numpy as np
from PIL import Image, ImageOps

MOST_PIXELS = 150_000_000  # Above any camera; a larger file would take gigabytes to decode.


def decode(content: bytes, size: int) -> np.ndarray:
    """size × size × 3 uint8, upright, with any transparency on white. Raises whatever Pillow raises."""
    if not content:
        raise ValueError("the file is empty")
    with warnings.catch_warnings(action="ignore"):
        image: Image.Image = Image.open(BytesIO(content))
    if image.width * image.height > MOST_PIXELS:
        raise ValueError(f"it has {image.width} × {image.height} pixels, and the limit is {MOST_PIXELS:,}")
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith("I"):  # Pillow would clip 16 bits, not scale them.
        image = Image.fromarray((np.asarray(image) / 257).round().clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.asarray(image.convert("RGB").resize((size, size), Image.Resampling.BILINEAR))
