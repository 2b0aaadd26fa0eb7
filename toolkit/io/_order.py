"""The order of frames, from the numbers in their names."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

_SIGNED = re.compile(r"([-+]?)(\d+(?:[.,]\d+)?)")
_COUNTER_CYCLE = 10_000  # A camera goes on from IMG_9999 with IMG_0001.
_MAX_SKIPPED = 100  # shots that may be missing where the counter turns over


def natural_key(path: str | os.PathLike[str]) -> tuple[list[str | int], str]:
    """Return a sort key that ignores letter case and puts ``z2`` before ``z10``."""
    text = os.fspath(path)
    parts = re.split(r"(\d+)", text.casefold())
    return [int(part) if i % 2 else part for i, part in enumerate(parts)], text


def in_order(paths: Iterable[Path]) -> list[Path]:
    """Sort files as `name_order` does their names without the suffix."""
    paths = sorted(paths, key=natural_key)
    return [paths[at] for at in name_order([os.path.splitext(path)[0] for path in paths])]  # noqa: PTH122


def name_order(names: Sequence[str]) -> list[int]:
    """Return the indices that sort names naturally, or by value where they differ in one number only.

    That number may have a sign or decimals, or be a camera's counter that turns over.
    """
    order = sorted(range(len(names)), key=lambda at: natural_key(names[at]))
    if len(names) < 2:
        return order
    before = re.sub(r"[-+]?(\d+[.,]?\d*)?$", "", _common_start(names))
    after = _common_start([name[len(before) :][::-1] for name in names])[::-1]
    after = re.sub(r"^\d*([.,]\d+)?", "", after)
    numbers = [_SIGNED.fullmatch(name[len(before) :].removesuffix(after)) for name in names]
    signs, digits = [match[1] for match in numbers if match], [match[2] for match in numbers if match]
    if len(digits) < len(names):
        return order
    # In z-1, z-2 the dash only separates. In z_-1, or beside z0, it is a sign.
    signed = set(signs) != {"-"} or before.endswith(("_", "=", "-"))
    values = [float(sign * signed + text.replace(",", ".")) for sign, text in zip(signs, digits, strict=True)]
    if len(set(values)) < len(set(names)):  # 1.1 and 1.10 are counters, and no decimals.
        return order
    order.sort(key=values.__getitem__)
    counter = all(len(text) == 4 and text.isdigit() for text in digits) and values[order[0]] >= 0
    if counter and values[order[0]] + _COUNTER_CYCLE - values[order[-1]] <= _MAX_SKIPPED:
        gap, first = max((values[order[at]] - values[order[at - 1]], at) for at in range(1, len(order)))
        if gap > _COUNTER_CYCLE / 2:
            return order[first:] + order[:first]
    return order


def _common_start(texts: Sequence[str]) -> str:
    return os.path.commonprefix(texts)  # noqa: RUF071  (Letters are meant, and not folders.)
