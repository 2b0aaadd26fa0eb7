import io

import numpy as np
import pytest

import mfif
from mfif.comparison.views import as_rgb, disagreements, nearest_source

ODD = r"_$\nonsense$"  # Matplotlib would parse it as mathematics, and hide it from a legend.


def drawn(figure):
    """Render a figure, and return its pictures with their titles."""
    figure.savefig(io.BytesIO(), dpi=20)
    return [(axes.get_title(), axes.images[0].get_array()) for axes in figure.axes if axes.images]


def test_crops_lie_where_the_methods_disagree(rng):
    images = np.repeat(rng.integers(0, 100, (1, 200, 300, 3), np.uint8), 3, 0)
    images[0, 180:, 280:] += 150
    images[1, 40:60, 50:70] += 40
    worst, second = disagreements(images)
    assert worst == (slice(136, 200), slice(236, 300))
    assert (images[1] != images[2])[second].sum() == 20 * 20 * 3


def test_estimated_decision_map(scene):
    a, b, truth = scene()
    index = nearest_source([a, b], as_rgb(truth))
    assert (index[:, :28] == 0).all()
    assert (index[:, 36:] == 1).all()


@pytest.mark.parametrize(("count", "shown"), [(2, [0, 1]), (11, [0, 2, 4, 6, 8, 10])])
@pytest.mark.parametrize("scale", [np.uint8(1), np.uint16(16), 1 / 255])
def test_fusion(scene, count, shown, scale):
    a, _, truth = scene(3)
    index = np.arange(48 * 64).reshape(48, 64) % count
    pictures = dict(
        drawn(mfif.plot.fusion([a * scale] * count, mfif.Fusion(truth * scale, index, None, None, (), None)))
    )
    assert list(pictures) == [*(f"source {number}" for number in shown), "decision map", "fused"]
    np.testing.assert_array_equal(pictures["decision map"], index)
    np.testing.assert_array_equal(pictures["fused"], truth)


def test_fusion_needs_the_full_output(scene):
    with pytest.raises(TypeError, match="full_output=True"):
        mfif.plot.fusion(scene()[:2], scene()[0])


def test_comparison(scene):
    a, b, truth = scene()
    results = {ODD: a / 255, "best": mfif.Fusion(truth, np.ones(a.shape, np.int32), None, None, (), None)}
    titles, pictures = zip(*drawn(mfif.plot.comparison([a, b], results, truth=truth)), strict=True)
    assert titles[:9] == (
        "source 0",
        "source 1",
        "ground truth",
        ODD,
        "best",
        f"{ODD} (estimated)",
        "best",
        ODD,
        "best",
    )
    assert pictures[7].max() < 10 < pictures[8].max()  # A copy of the first source has no difference.
    with pytest.raises(ValueError, match="small has shape"):
        mfif.plot.comparison([a, b], {"small": a[1:]})


def test_insets_and_differences_can_be_placed_and_scaled(scene):
    a, b, truth = scene()
    look = {"insets": [(5, 9, 20)], "difference_gain": 1e-3, "difference_from": "truth"}
    pictures = [p for _, p in drawn(mfif.plot.comparison([a, b], {"a": a}, truth=truth, **look))]
    np.testing.assert_array_equal(pictures[6][..., 0], a[9:29, 5:25])
    assert pictures[5].max() < 10
    pictures = [p for _, p in drawn(mfif.plot.comparison([a, b], {"b": b}, difference_from=1))]
    assert pictures[4].max() < 10
    table = mfif.compare([[a, b]], methods=[np.maximum], insets=[(60, 0, 9)])
    assert "reaches beyond" in str(*table.problems)
    assert np.isfinite(table.values).all()


def test_insets_in_corners(scene):
    a, b, _ = scene()
    figure = mfif.plot.insets({ODD: a, "b": b}, [(5, 9, 8)], zoom=3, corners=["upper left"])
    drawn(figure)
    panel, (inset,) = figure.axes[1], figure.axes[1].child_axes
    np.testing.assert_array_equal(inset.images[0].get_array()[..., 0], b[9:17, 5:13])
    assert inset.bbox.transformed(panel.transAxes.inverted()).bounds == pytest.approx((0, 0.5, 24 / 64, 0.5))
    with pytest.raises(ValueError, match="zoom is 9; pass at most 6"):
        mfif.plot.insets({"a": a}, [(5, 9, 8)], zoom=9)


def test_scores(scene):
    table = mfif.compare([scene()[:2]], methods={ODD: np.maximum, "first": lambda a, b: a}, metrics=["q_y"])
    figure = mfif.plot.scores(table)
    drawn(figure)
    assert figure.axes[0].lines[-1].get_xydata().tolist() == [[table.means["first"]["q_y"], 1]]


def test_filters(scene):
    image, soft, _ = scene(3)
    figure = mfif.plot.filters(image, {ODD: soft, "flipped": np.fliplr}, row=5)
    assert [title for title, _ in drawn(figure)] == ["input", ODD, "flipped"]
    profiles = [line.get_ydata() for line in figure.axes[0].lines]
    np.testing.assert_allclose(profiles, [x[5].mean(1) for x in (image, soft, image[:, ::-1])])
    assert len(figure.axes[0].get_legend().get_texts()) == 3
    with pytest.raises(ValueError, match="row is 48"):
        mfif.plot.filters(image, {}, row=48)


@pytest.mark.parametrize("channels", [2, 3])
def test_channels_that_were_fused_one_by_one_show_a_decision_map(channels):
    frames = np.random.default_rng(0).random((2, 32, 32, channels))
    result = mfif.fuse(frames, method="max", align=False, separate_channels=True, full_output=True)
    pictures = dict(drawn(mfif.plot.fusion(frames, result)))
    np.testing.assert_array_equal(pictures["decision map of channel 0"], result.index[..., 0])
