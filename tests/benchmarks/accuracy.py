"""How close fusion comes to the truth: ``python -m tests.benchmarks.accuracy --help``. It needs MFIF_DATA."""

import functools
import os
import tempfile
from pathlib import Path

import click
import numpy as np

import mfif
from tests.benchmarks import scenes, stackers

METRICS = "q_mi", "q_g", "q_abf", "q_m", "q_y", "q_cb"
model_option = click.option("--model", type=Path, help="By default the shipped one.")
fuse = functools.partial(mfif.fuse, align=False)


def psnr(image, truth):
    return mfif.metrics.psnr(truth, image, colour="channels")


def table(title, rows, digits=2):
    """Print {row: [{column: value}, ...]} as a Markdown table of each row's means."""
    columns = list(next(iter(rows.values()))[0])
    print(f"\n| {title} | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 1)}")
    for name, scores in rows.items():
        means = (f"{np.mean([score[column] for score in scores]):.{digits}f}" for column in columns)
        print(f"| {name} | {' | '.join(means)} |", flush=True)


def gaps(title, values, limit):
    """Print what a mean hides: how many scenes pass `limit`, and the worst."""
    count = sum(value > limit for value in values)
    print(f"{title}: over {limit} on {count} of {len(values)}, at most {max(values):.2f}")


def through_files(stacker, frames):
    with tempfile.TemporaryDirectory() as folder:
        *files, output = (Path(folder, f"{number:02}.tif") for number in range(len(frames) + 1))
        for file, frame in zip(files, frames, strict=True):
            mfif.io.imwrite(file, frame)
        stacker(files, output)
        return mfif.io.imread(output)[..., :3]


def by_kind(kinds, count, score, **options):
    rows = {kind: [score(scenes.make(kind, seed, **options)) for seed in range(count)] for kind in kinds}
    return rows | {"all": [scores for row in rows.values() for scores in row]}


@click.group(help=__doc__)
def main():
    pass


@main.command()
@model_option
def validation(model):
    """PSNR in dB on the validation scenes, beside the peers that are installed and the oracle."""
    methods = {
        "Y-Net": functools.partial(fuse, model=model, restore=False),
        "restored": functools.partial(fuse, model=model, restore=True),
        "gfdf": functools.partial(fuse, method="gfdf"),
    }

    def score(scene):
        images = {name: method(scene.frames) for name, method in methods.items()}
        return {
            name: psnr(image, scene.truth)
            for name, image in (images | {"oracle": scenes.oracle(scene)}).items()
        }

    table("clean pairs", by_kind(scenes.PAIRS, 12, score, noisy=False))
    table("noisy pairs", by_kind(scenes.PAIRS, 12, score))
    table("other noisy pairs", by_kind(scenes.OTHER_PAIRS, 12, score))
    table("pairs of 5.4 MP", by_kind(scenes.PAIRS[:3], 2, score, shape=(672, 896), grow=3))
    for seed in 1, 2:
        methods[f"shuffled {seed}"] = lambda frames, seed=seed: methods["restored"](
            np.random.default_rng(seed).permutation(frames)
        )
    if stackers.has_enfuse():
        methods["enfuse"] = functools.partial(through_files, stackers.enfuse)
    if stackers.has_shine():
        methods["Shine Stacker"] = functools.partial(
            through_files, functools.partial(stackers.shine, align=False)
        )
    rows = by_kind(scenes.STACKS, 6, score)
    table("stacks", rows)
    gaps("Lost to restoration, dB", [s["Y-Net"] - s["restored"] for s in rows["all"]], 0)
    gaps(
        "Shuffling, dB",
        [max(abs(s[f"shuffled {k}"] - s["restored"]) for k in (1, 2)) for s in rows["all"]],
        0.3,
    )


@main.command()
def unsteady():
    """The validation stacks with 6% breathing, shake and flicker, beside the same stacks held still."""

    def score(scene):
        frames, motions = scenes.unsteady(scene.frames)
        result = mfif.fuse(frames, full_output=True)
        height, width = scene.truth.shape[:2]
        corners = np.array([[0, 0, 1], [width, 0, 1], [0, height, 1], [width, height, 1]]).T
        inner = np.s_[24:-24, 24:-24]  # What every frame covers
        return {
            "still": psnr(fuse(scene.frames)[inner], scene.truth[inner]),
            "unsteady": psnr(result.image[inner], scene.truth[inner]),
            "worst corner, px": np.linalg.norm((result.transforms - motions) @ corners, axis=1).max(),
        }

    rows = by_kind(scenes.STACKS, 6, score)
    table("stacks", rows)
    gaps("Loss, dB", [s["still"] - s["unsteady"] for s in rows["all"]], 1.5)
    gaps("Worst corner, px", [s["worst corner, px"] for s in rows["all"]], 0.3)


@main.command()
@model_option
def published(model):
    """Scores on the public benchmark pairs. They are for reporting: choose nothing on them."""

    data, inner = Path(os.environ["MFIF_DATA"]), np.s_[8:-8, 8:-8]  # MFI-WHU's blurred frames have dark rims.
    variants = {
        "selection": {"blend": False},
        "blend=True": {"blend": True, "restore": False},
        "restore=True": {"blend": True, "restore": True},
    }

    def fused(name, options):
        for first in sorted((data / "pairs" / name).glob("*_a.*")):
            files = [first.with_name(first.name.replace("_a.", f"_{part}.")) for part in ("a", "b", "truth")]
            a, b, *truth = (mfif.io.imread(file) for file in files if file.exists())
            yield [a, b], fuse([a, b], model=model, **options), *truth

    for name in "lytro", "mffw":
        rows = {k: [mfif.metrics.evaluate(*x, METRICS) for x in fused(name, o)] for k, o in variants.items()}
        table(name, rows, 4)
    scores = {
        label: [{"PSNR": psnr(image[inner], truth[inner])} for _, image, truth in fused("mfi-whu", options)]
        for label, options in variants.items()
    }
    table("mfi-whu", scores)
    for folder in sorted((data / "light-fields").glob("*/")):
        *frames, truth = map(mfif.io.imread, sorted(folder.glob("*.png")))
        images = {f"restore={on}": mfif.fuse(frames, model=model, restore=on) for on in (False, True)}
        table("light field", {folder.name: [{k: psnr(x[inner], truth[inner]) for k, x in images.items()}]})


@main.command()
@click.argument("models", nargs=-1, required=True, type=Path)
def ablation(models):
    """Compare models named DISTANCE-SEED.onnx. Those with "none" are also run with a guided filter."""
    from mfif.models.training.ablation import LABELS
    from mfif.models.training.ablation import table as ablation_table

    pairs = [scenes.make(kind, seed) for kind in scenes.PAIRS + scenes.OTHER_PAIRS for seed in range(8)]
    stacks = [scenes.make(kind, seed) for kind in scenes.STACKS for seed in range(3)]

    groups = {name: [path for path in models if path.stem.startswith(f"{name}-")] for name in LABELS}
    print(ablation_table({name: paths for name, paths in groups.items() if paths}, pairs, stacks))


if __name__ == "__main__":
    main()
