"""Joining the stacks that a folder's names tell apart into one data set with channels, times and sites."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence

import numpy as np

from mfif.io._fields import CHANNEL, SITE, TIME, tidied
from mfif.io._metadata import Metadata
from mfif.io._order import natural_key
from mfif.io._plane import Array, Plane

_PER_CHANNEL = {"channel_colours": None, "display_ranges": None, "lookup_tables": b""}


def joined(stacks: Mapping[str, Sequence[Plane]]) -> list[Plane]:
    """Return the frames of stacks whose labels differ only in channel, time point and site."""
    sorted_out: dict[tuple[str, str], dict[str, Sequence[Plane]]] = {}
    others: dict[str, Plane] = {}
    for label, planes in stacks.items():
        channel, rest = CHANNEL.split(label)
        time, rest = TIME.split(tidied(rest))
        site, rest = SITE.split(tidied(rest))
        others.setdefault(tidied(rest), planes[0])
        channels = sorted_out.setdefault((site, time), {})
        if len(others) > 1 or channel in channels or any(plane.at for plane in planes):
            first, *_, last = *others, tidied(rest)
            raise ValueError(
                f"by their names, {others[first].path} and {planes[0].path.name} begin different stacks "
                f"({first!r} and {last!r}); pass a pattern that picks one, or use mfif batch"
            )
        channels[channel] = planes
    sites, times = (sorted(set(values), key=natural_key) for values in zip(*sorted_out, strict=True))
    frames = []
    for (site, time), channels in sorted_out.items():
        at = (("p", sites.index(site)),) * (len(sites) > 1) + (("t", times.index(time)),) * (len(times) > 1)
        frames += [dataclasses.replace(plane, at=at) for plane in _with_channels(channels)]
    return sorted(frames, key=lambda plane: plane.at)


def _with_channels(channels: Mapping[str, Sequence[Plane]]) -> Sequence[Plane]:
    """Return frames that hold all channels. One that was taken in a single plane is in each of them."""
    longest = max(channels.values(), key=len)
    if len(channels) == 1:
        return longest
    model = longest[0]
    for planes in channels.values():
        odd = [
            p for p in planes if (p.shape(alpha=False), p.dtype) != (model.shape(alpha=False), model.dtype)
        ]
        if odd or len(planes) not in (1, len(longest)) or len(model.shape(alpha=False)) > 2:
            raise ValueError(
                f"the channels beside {model.path} are not grey stacks of one size and length, so they "
                "cannot share a file; pass a pattern that picks one, or use mfif batch"
            )
    frames = []
    for number, plane in enumerate(longest):
        parts = [planes[number % len(planes)] for planes in channels.values()]
        frames.append(
            Plane(
                plane.path,
                (*plane.shape(alpha=False)[:2], len(parts)),  # type: ignore[arg-type]
                plane.dtype,
                functools.partial(_decode, parts),
                functools.partial(_describe, plane, dict(zip(channels, parts, strict=True))),
                companions=frozenset(part.path for part in parts),
            )
        )
    return frames


def _decode(parts: Sequence[Plane]) -> Array:
    return np.dstack([part.read(alpha=False) for part in parts])


def _describe(model: Plane, parts: Mapping[str, Plane]) -> Metadata:
    known = [plane.metadata() for plane in parts.values()]
    names = tuple("".join(metadata.channels) or field for metadata, field in zip(known, parts, strict=True))
    if len(set(names)) < len(names):  # One filter served several.
        names = tuple(f"{name} ({field})" for name, field in zip(names, parts, strict=True))
    shown = {
        name: tuple((*getattr(metadata, name), unknown)[0] for metadata in known)
        for name, unknown in _PER_CHANNEL.items()
    }
    return dataclasses.replace(model.metadata(), channels=names, icc=None, **shown)
