"""Image files: reading, lazy stacks, metadata and safe writing."""

from mfif.io._metadata import Metadata
from mfif.io._output import atomic_write, check_output
from mfif.io._paths import find_images, list_images, natural_key
from mfif.io._read import MAX_PIXELS, imread, read_image
from mfif.io._stack import Stack, open_stack, open_stacks
from mfif.io._write import check_format, imwrite, write_images

__all__ = [
    "MAX_PIXELS",
    "Metadata",
    "Stack",
    "atomic_write",
    "check_format",
    "check_output",
    "find_images",
    "imread",
    "imwrite",
    "list_images",
    "natural_key",
    "open_stack",
    "open_stacks",
    "read_image",
    "write_images",
]
