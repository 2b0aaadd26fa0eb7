"""The arguments of `mfif.fuse`, checked once and handed to every stage."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Literal

from mfif.fusion import Method, find_method

Progress = Callable[[int, int | None], object]


@dataclasses.dataclass(frozen=True)
class Settings:
    """How to fuse a stack. See `mfif.fuse`."""

    method_name: str
    options: Mapping[str, object]
    align: bool | Literal["auto"]
    reference: int | None
    crop: bool
    device: str | None
    maps: bool
    focus_channel: int | None
    separate_channels: bool | None
    progress: Progress | None

    def __post_init__(self) -> None:
        self.method.check_options(self.method_name, self.options)
        if self.align not in (True, False, "auto"):
            raise ValueError(f"align is {self.align!r}; pass 'auto', True or False")
        if self.separate_channels not in (None, True, False):
            raise ValueError(f"separate_channels is {self.separate_channels!r}; pass True, False or None")
        if self.separate_channels and self.focus_channel is not None:
            raise ValueError("focus_channel decides for all channels; leave it or separate_channels out")
        if self.device == "cuda":
            self.require_cuda()

    @property
    def method(self) -> Method:
        return find_method(self.method_name)

    def require_cuda(self) -> None:
        """Raise unless the method runs on a GPU."""
        if "cuda" not in self.method.devices:
            raise ValueError(
                f"method {self.method_name} has no CUDA path; pass NumPy arrays, and leave device out"
            )

    def separates(self, channels: int, colours: bool) -> bool:
        """Tell whether that many channels are fused one by one."""
        if self.focus_channel is not None and self.focus_channel not in range(-channels, channels):
            raise ValueError(
                f"focus_channel is {self.focus_channel!r}, but the frames have {channels} channel(s)"
            )
        by_default = not colours and self.focus_channel is None
        return channels > 1 and (by_default if self.separate_channels is None else self.separate_channels)
