"""The arguments of `mfif.fuse`, checked once and handed to every stage."""

import dataclasses
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Literal

from mfif.fusion import Method, find_method

Progress = Callable[[int, int | None], object]
Restore = bool | str | os.PathLike[str] | None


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
    restore: Restore

    def __post_init__(self) -> None:
        self.method.check_options(self.method_name, self.options)
        if self.align not in (True, False, "auto"):
            raise ValueError(f"align is {self.align!r}; pass 'auto', True or False")
        if self.separate_channels not in (None, True, False):
            raise ValueError(f"separate_channels is {self.separate_channels!r}; pass True, False or None")
        if self.separate_channels and self.focus_channel is not None:
            raise ValueError("focus_channel decides for all channels; leave it or separate_channels out")
        if not isinstance(self.restore, str | os.PathLike) and self.restore not in (None, True, False):
            raise ValueError(f"restore is {self.restore!r}; pass True, False, None or the path of a model")
        if self.restore and not self.method.restorable:
            raise ValueError(
                f"restoration mends Y-Net's composite, not {self.method_name}'s; leave restore out"
            )
        if self.progress is not None and not callable(self.progress):
            raise TypeError(f"progress is {self.progress!r}; pass a function of (done, total), or None")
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

    def check_restorer(self) -> None:
        """Raise for a bad restoration model now, since it runs only after the last frame."""
        if self.restore and isinstance(self.restore, str | os.PathLike):
            from mfif.models.runtime import RESTORATION, check_model

            check_model(Path(self.restore), RESTORATION)

    def restores(self, photographs: bool) -> bool | None:
        """Tell whether to restore; None for if the frames are blended. Measurements are left as they are."""
        if self.restore is None:
            return None if photographs else False
        return bool(self.restore)

    def separates(self, channels: int, colours: bool) -> bool:
        """Tell whether that many channels are fused one by one."""
        if self.focus_channel is not None and self.focus_channel not in range(-channels, channels):
            raise ValueError(
                f"focus_channel is {self.focus_channel!r}, but the frames have {channels} channel(s)"
            )
        by_default = not colours and self.focus_channel is None
        return channels > 1 and (by_default if self.separate_channels is None else self.separate_channels)
