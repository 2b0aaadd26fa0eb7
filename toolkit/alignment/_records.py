"""A `Finding` put into numbers and words, with the `Correction` that follows from it."""

import dataclasses
import logging

from mfif.alignment._geometry import Size
from mfif.alignment._survey import Finding, T
from mfif.alignment._verify import CLEAR, CLEAR_LIGHT, OVERWHELMING
from mfif.core.report import Correction, Defects, FrameRecord

NOTICEABLE, NOTICEABLE_LIGHT = 2.0, 0.03
"""Motion in pixels, and a share of the light, from which a record says that it was left as it is."""

log = logging.getLogger("mfif.alignment")


def described(
    finding: Finding[T], reference: int, size: Size, extent: Size | None, borders: bool
) -> FrameRecord:
    """Return a frame's record. `extent` is its own size, if that is not the reference's `size`."""
    measured: dict[str, float] = {}
    done: dict[str, str] = {}
    notes: dict[str, str] = {}
    placed, exposure, view = finding.placed, finding.exposure, finding.placed.view
    correction = Correction(reference, size, borders=borders, labels=view.flat_channels)
    doubt = "the frames look like a microscope's slices" if finding.measurements else "it may be defocus"
    bound = OVERWHELMING if finding.measurements else CLEAR
    reason = f"{doubt}; pass align=True (--align) to correct it"

    if finding.replaces:
        done["reference"] = f"{finding.replaces} is exposed unlike its neighbours, or spoiled"
        log.warning("%s, so %s is the reference.", done["reference"], finding.record.name)
    if finding.record.number == reference or exposure is None:
        return dataclasses.replace(finding.record, done=done)
    if finding.black:
        done["left out"] = "it is black"
        log.warning("Passing over %s, which is black.", finding.record.name)
        return dataclasses.replace(
            finding.record,
            done=done,
            correction=dataclasses.replace(correction, spoiled=finding.spoiled, labels=()),
        )

    measured |= {"motion": placed.travel, "light": exposure.change}
    measured |= {"unexplained": placed.verdicts["motion"].unexplained} if "motion" in placed.verdicts else {}
    measured |= {f"{name} residual": verdict.ratio for name, verdict in placed.verdicts.items()}
    if placed.moved:
        motion = placed.motion.scaled(view.factor, size, (view.factor - 1) / 2)
        correction = dataclasses.replace(correction, transform=motion.matrix, flow=motion.flow)
        done["motion"] = f"its corners lie up to {placed.travel:.1f} px from the reference's"
        if motion.perspective:
            done["perspective"] = "a homography fits better than a similarity"
        if motion.flow is not None:
            measured["local warp"] = float(abs(motion.flow).max())
            done["local warp"] = f"parts of the scene lie up to {measured['local warp']:.1f} px from the rest"
    elif (
        placed.travel > NOTICEABLE
        and "motion" in placed.verdicts
        and placed.verdicts["motion"].credulous < bound
    ):
        notes["unverified motion"] = reason
    if not finding.matched and placed.moved:
        notes["unmatched"] = (
            "it shows too little of what its neighbours do, and is taken to lie where they are"
        )

    if exposure.ratio is not None:
        measured["light residual"] = exposure.ratio
    if exposure.thumbnail.tone is not None:
        correction = dataclasses.replace(correction, tone=exposure.thumbnail.tone.table(view))
        done["light"] = f"its light differs by {exposure.change:.1%} from the reference's"
    elif exposure.change > NOTICEABLE_LIGHT and (exposure.ratio or 1) < (
        CLEAR_LIGHT if finding.measurements else CLEAR
    ):
        notes["unverified light"] = reason

    if finding.spoiled is not None:
        correction = dataclasses.replace(correction, spoiled=finding.spoiled)
        measured["spoiled"] = float(finding.spoiled.mean())
        done["spoiled"] = f"{measured['spoiled']:.0%} of it is unlike the frames around it"
        log.warning("Passing over part of %s: %s.", finding.record.name, done["spoiled"])
    if extent is not None:
        correction = dataclasses.replace(correction, extent=extent)
        done["size"] = f"it is {extent[1]} × {extent[0]}, and the reference {size[1]} × {size[0]}"
    return dataclasses.replace(
        finding.record, measured=measured, done=done, notes=notes, correction=correction if done else None
    )


def with_defects(record: FrameRecord, defects: Defects | None, reference: int, size: Size) -> FrameRecord:
    """Return a record to which the repair of the sensor's defects is added."""
    if defects is None:
        return record
    counts = {
        name: len(found)
        for name, found in (("hot pixels", defects.hot), ("dust", defects.dust))
        if len(found)
    }
    correction = dataclasses.replace(record.correction or Correction(reference, size), defects=defects)
    done = {**record.done, **dict.fromkeys(counts, "the marks stay put while the scene moves")}
    return dataclasses.replace(
        record, measured={**record.measured, **counts}, done=done, correction=correction
    )
