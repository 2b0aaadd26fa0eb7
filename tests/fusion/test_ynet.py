"""What Y-Net adds to the standard tests: its options, and the faults that users report in other stackers."""

import tracemalloc

import numpy as np
import pytest
import skimage.data
from scipy import ndimage, signal

import mfif
from mfif.fusion import _ynet
from tests.fusion.scenes import psnr, stripes, texture


def fuse(frames, **options):
    return mfif.fuse(frames, align=False, **options)


def defocus(image, radius):
    disc = np.clip(radius + 0.5 - np.hypot(*np.ogrid[-45:46, -45:46]), 0, 1)
    return signal.fftconvolve(np.pad(image, 45, "edge"), disc / disc.sum(), "valid")


def photograph(frames, noise=1.0):
    frames = 255 * np.array(frames)
    return (
        (frames + np.random.default_rng(0).normal(0, noise, frames.shape))
        .round()
        .clip(0, 255)
        .astype(np.uint8)
    )


def tilted_plane(count, shape=(128, 160)):
    sharp = skimage.data.gravel()[: shape[0], : shape[1]] / 255
    levels = np.array([ndimage.gaussian_filter(sharp, sigma) for sigma in np.linspace(0, 5, 41)])
    depth = np.linspace(0, 40, shape[1]) + np.zeros((shape[0], 1))
    frames = [
        levels[(abs(depth - focus).round().astype(int), *np.indices(shape))]
        for focus in np.linspace(0, 40, count)
    ]
    return photograph(frames), 255 * sharp


def test_no_halo_around_a_bright_disc():
    distance = np.hypot(*np.ogrid[-80:80, -80:80]) - 35
    disc = np.clip(0.5 - distance, 0, 1)
    fused = fuse(photograph([0.05 + 0.85 * defocus(disc, radius) for radius in np.linspace(0, 10, 8)]))
    ring = fused[(distance > 3) & (distance < 12)]
    assert abs(ring.mean() - 0.05 * 255) < 1
    assert ring.max() < 0.05 * 255 + 10


def test_a_faint_bar_stays_opaque():
    y, x = np.indices((128, 160))
    board, bar = 0.2 + 0.6 * ((y // 8 + x // 8) % 2), (abs(x - 80) < 12) * 1.0
    colour = 0.45 + 0.1 * texture((128, 160))
    frames = [defocus(colour * bar, k) + (1 - defocus(bar, k)) * defocus(board, 7 - k) for k in range(8)]
    assert abs(fuse(photograph(frames)) - 255 * colour)[:, 70:91].max() < 12


def test_order_hardly_matters(rng):
    frames, truth = tilted_plane(10)
    scores = [psnr(fuse(rng.permutation(frames)), truth) for _ in range(3)]
    assert np.ptp(scores) < 0.3
    assert min(scores) > 38


def test_a_long_stack_stays_sharp():
    frames, truth = tilted_plane(150)
    assert psnr(fuse(frames), truth) > 45


@pytest.mark.parametrize("noise", [1, 4])
def test_an_empty_background_is_no_noisier_than_a_frame(noise):
    spot = np.zeros((200, 260))
    spot[20:50, 20:50] = texture((30, 30)) - 0.7
    frames = photograph([0.7 + defocus(spot, radius) for radius in (6, 3, 0, 3, 6)], noise)
    assert fuse(frames)[100:, 100:].std() <= 1.01 * frames[:, 100:, 100:].std()


def test_a_noisy_fluorescence_stack(rng):
    cells = np.zeros((3, 192, 192))
    cells[tuple(rng.integers(0, cells.shape, (40, 3)).T)] = 2000
    cells = ndimage.gaussian_filter(cells, (0, 1.5, 1.5))
    light = [sum(defocus(layer, 5 * abs(z - focus)) for z, layer in enumerate(cells)) for focus in range(3)]
    frames = (rng.poisson(10 + np.clip(light, 0, None)) + 100).astype(np.uint16)
    peaks = cells.sum(0) > 100
    assert (fuse(frames)[peaks] - 110.0).mean() > 0.93 * cells.sum(0)[peaks].mean()


@pytest.mark.parametrize("shape", [(400, 1000), (1000, 400)])
@pytest.mark.parametrize("reduction", [2, 3, 4])
def test_a_reduced_decision_finds_both_fine_and_large_blur(shape, reduction):
    sharp = texture(shape)
    left, top = np.indices(shape)[1] < shape[1] // 2, np.indices(shape)[0] < shape[0] // 2
    soft = np.where(top, defocus(sharp, 1.5), defocus(sharp, 40))
    result = fuse(
        photograph([np.where(left, sharp, soft), np.where(left, soft, sharp)]),
        reduction=reduction,
        full_output=True,
    )
    assert np.mean((result.index == 0) == left) > 0.99


def test_tiles_leave_no_seam(monkeypatch):
    frames, _, _ = stripes(3, (700, 900))
    whole = fuse(frames, reduction=1)
    monkeypatch.setattr(_ynet, "DECISION", _ynet.DECISION._replace(tile=300_000))
    error = (fuse(frames, reduction=1) - whole.astype(float)) ** 2
    assert max(error.mean(0).max(), error.mean(1).max()) < 255**2 / 10**4.5


@pytest.mark.parametrize(("count", "blend"), [(2, None), (4, False)])
def test_every_value_is_a_measured_one(count, blend):
    frames = stripes(count, (64, 120, 3))[0] / 255
    result = fuse(frames, blend=blend, full_output=True)
    np.testing.assert_array_equal(result.image, frames[(result.index, *np.indices(result.index.shape))])


def test_blending_stays_between_the_sources():
    frames, _ = tilted_plane(2)
    blended = fuse(frames, blend=True)
    assert ((frames.min(0) <= blended) & (blended <= frames.max(0))).all()
    assert (blended != frames).all(0).any()


def test_memory_does_not_grow_with_the_stack():
    frames, _ = tilted_plane(20)

    def peak(count):
        tracemalloc.start()
        mfif.fuse(frames[k * 20 // count] for k in range(count))
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(20)
    assert peak(300) < 1.1 * peak(20) + 300 * 1000  # Only each frame's transform is kept.


def test_an_iterator_may_reuse_its_buffer():
    frames, _, _ = stripes(3)

    def camera(buffer=frames[0].copy()):  # noqa: B008
        for buffer[...] in frames:
            yield buffer

    np.testing.assert_array_equal(fuse(camera()), fuse(frames, reference=0))


def test_depth_follows_a_tilted_plane():
    depth = fuse(tilted_plane(10)[0], full_output=True).depth()
    assert abs(depth - np.linspace(0, 9, 160)).mean() < 0.4


@pytest.mark.parametrize(("shape", "reduction"), [((20, 37, 3), 1), ((21, 40), 2)])
def test_each_device_gives_the_same_result(shape, reduction, network_device):
    frames = stripes(2, shape)[0] / np.float32(255)
    options = {"full_output": True, "reduction": reduction, "blend": True}
    result, expected = fuse(frames, device=network_device, **options), fuse(frames, **options)
    assert result.image.shape == shape
    for name in "image", "index", "confidence":
        np.testing.assert_allclose(getattr(result, name), getattr(expected, name), atol=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reduction": 5}, "reduction is 5"),
        ({"sigma": 1}, "no option 'sigma'"),
        ({"blend": "no"}, "blend is 'no'"),
        ({"device": "gpu"}, "device is 'gpu'"),
    ],
)
def test_a_wrong_option_is_named(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fuse(stripes(2)[0], **options)


def confocal(seed, sigma=2.0, peak=150):
    """Return 30 noisy optical sections, and the position of each spot that they show."""
    rng = np.random.default_rng(seed)
    spots = (
        rng.integers(2, 28, 25),
        *(20 + 40 * np.indices((5, 5)).reshape(2, -1) + rng.integers(-9, 9, (2, 25))),
    )
    light = np.zeros((30, 200, 200))
    light[spots] = 1
    light = ndimage.gaussian_filter(light, (1.2, sigma, sigma))
    return (rng.poisson(10 + peak * light / light.max()) + 100).astype(np.uint16), spots


def test_confocal_spots_are_not_lost_to_empty_sections():
    frames, spots = confocal(0)
    kept = (fuse(frames)[spots[1:]] - 110.0) / (frames[spots] - 110.0)
    assert kept.mean() > 0.97
    assert kept.min() > 0.85
