"""Joining the stacks that a folder's names tell apart into one data set with channels, times and sites."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence

import numpy as np

from mfif.io._fields import CHANNEL, SITE, TIME, tidied
from mfif.io._metadata import Metadata
from mfif.io._order import natural_key
from mfif.io._plane import Array, Plane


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
    frames, (height, width) = [], model.shape(alpha=False)
    for number, plane in enumerate(longest):
        parts = [planes[number % len(planes)] for planes in channels.values()]
        frames.append(
            Plane(
                plane.path,
                (height, width, len(parts)),
                plane.dtype,
                functools.partial(_decode, parts),
                functools.partial(_describe, plane, dict(zip(channels, parts, strict=True))),
                part=plane.part,
                companions=frozenset(path for part in parts for path in (part.path, *part.companions)),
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
    shown = [metadata.shown_as(0) for metadata in known]
    return dataclasses.replace(
        model.metadata(),
        icc=None,
        channels=names,
        channel_colours=tuple(channel.colour for channel in shown),
        display_ranges=tuple(channel.limits for channel in shown),
        lookup_tables=tuple(b"".join(metadata.lookup_tables) for metadata in known),
    )
