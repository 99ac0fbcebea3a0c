"""PNG, BMP and GIF images."""

from io import BytesIO
from typing import Any

import numpy as np

from tdadask.core.errors import InputError
from tdadask.io.images.raster import Interpretation, Raster, check_cell_count, convert_colours
from tdadask.io.paths import read_bytes


def read_bitmap(location: str, interpretation: Interpretation) -> Raster:
    """Return the (row, column) values. A palette's indices are the values if they are labels."""
    from PIL import ImageOps

    image = _open_image(read_bytes(location))
    check_cell_count(image.size)
    if getattr(image, "n_frames", 1) > 1:
        raise InputError("it is an animation; save its frames as a TIFF stack or numbered images")
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode != "P":
        values = np.asarray(image)
        return Raster(values if values.ndim == 2 else convert_colours(values, interpretation))
    indices = np.asarray(image)
    used = [index for _, index in image.getcolors()]
    image.apply_transparency()
    palette = np.array(image.getpalette("RGBA"), np.uint8).reshape(-1, 4)[used]
    # A grey palette is in no fixed order in a GIF, so its indices are not labels.
    is_colour = bool(np.ptp(palette[:, :3], axis=1).any())
    has_index_labels = is_colour or image.format != "GIF"
    if interpretation in (Interpretation.LABELS, Interpretation.INSTANCES) and has_index_labels:
        return Raster(indices)
    if interpretation is Interpretation.MASK and is_colour and len(used) > 2:
        return Raster(indices)
    brightness = convert_colours(palette, interpretation)
    lookup = np.zeros(256, brightness.dtype)
    lookup[used] = brightness
    extremes = used[brightness.argmin()], used[brightness.argmax()]
    return Raster(
        _apply_palette(lookup, indices), extreme_labels=extremes if has_index_labels else None
    )


def _apply_palette(table: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Return `table[indices]`. For bytes, `translate` is twice as fast."""
    if table.dtype != np.uint8:
        return table[indices]
    values = bytearray(indices.data).translate(table.tobytes())
    return np.frombuffer(values, np.uint8).reshape(indices.shape)


def _open_image(data: bytes) -> Any:
    """Open an image without the pixel limit of `PIL.Image.open`, which a slide's mask exceeds."""
    from PIL.BmpImagePlugin import BmpImageFile
    from PIL.GifImagePlugin import GifImageFile
    from PIL.PngImagePlugin import PngImageFile

    for signature, image_class in (
        (b"\x89PNG", PngImageFile),
        (b"BM", BmpImageFile),
        (b"GIF8", GifImageFile),
    ):
        if data.startswith(signature):
            return image_class(BytesIO(data))
    raise InputError("it cannot be read as PNG, BMP or GIF; check its format, or export it again")
