"""Dask and Zarr arrays through `mfif.fuse` and the filters."""

import collections

import numpy as np
import pytest

import mfif
from tests.fusion.scenes import psnr, stripes, texture

da = pytest.importorskip("dask.array")
zarr = pytest.importorskip("zarr")

from mfif.tiling import _tiles  # noqa: E402

GLOBAL_METHODS = "gfdf", "dsift", "quadtree", "nsct", "mwgf", "dct"
GLOBAL_FILTERS = "l0_smoothing", "total_variation", "weighted_least_squares"
FILTERS = [
    ("edge_aware", {}),
    ("edge_aware", {"sigma_s": 6, "sigma_r": 0.4}),
    *(
        ("domain_transform", {"sigma_s": 8, "sigma_r": 5, "mode": mode})
        for mode in ("recursive", "normalised", "interpolated")
    ),
    ("guided", {"radius": 9, "eps": 0.1}),
    ("bilateral", {"sigma_s": 3, "sigma_r": 0.5}),
    ("rolling_guidance", {"sigma_s": 3, "sigma_r": 0.1}),
    ("fast_global_smoother", {"strength": 25, "sigma_r": 1}),
    ("perona_malik", {"sigma_r": 0.3}),
]


@pytest.fixture(autouse=True)
def small_tiles(monkeypatch):
    monkeypatch.setattr(_tiles, "TILE", 96)


@pytest.fixture(scope="module")
def frames():
    """A 12-bit stack that fades to one side, so a tile on its own would misjudge the value scale."""
    return (stripes(3, (610, 701))[0] * np.geomspace(16, 0.2, 701)).astype(np.uint16)


def assert_seamless(tiled, whole, white):
    """Hold every row and every column to the bound, and so those along the seams."""
    assert min(tiled.numblocks[:2]) > 1
    assert (tiled.shape, tiled.dtype) == (whole.shape, whole.dtype)
    errors = (tiled.compute().astype(float) - whole) ** 2
    assert max(errors.mean(axis=axis).max() for axis in (0, 1)) < white**2 * 10**-4.5


def unreadable(shape):
    def fail(block):
        raise AssertionError("computed too early")

    return da.zeros(shape, dtype=np.uint8, chunks=64).map_blocks(fail, meta=np.empty(0, np.uint8))


@pytest.mark.parametrize("method", [name for name in mfif.methods() if name not in GLOBAL_METHODS])
def test_tiled_fusion_matches_whole(method, frames):
    whole = mfif.fuse(frames, method=method, align=False, full_output=True)
    tiled = mfif.fuse(da.from_array(frames, (1, 100, 77)), method=method, full_output=True)
    assert_seamless(tiled.image, whole.image, 4095)
    index, confidence = da.compute(tiled.index, tiled.confidence)
    assert np.mean(index == whole.index) > 0.995
    assert psnr(confidence, whole.confidence, 1) > 35
    np.testing.assert_array_equal(tiled.transforms, whole.transforms)


@pytest.mark.parametrize("chunks", [(1, 64, 64, 1), (2, 50, 300, 2), (3, 130, 201, 2)])
@pytest.mark.parametrize("kind", ["zarr", "from_zarr", "derived", "list"])
def test_every_lazy_form_of_a_stack(kind, chunks):
    frames = stripes(3, (130, 201, 2))[0]
    store = zarr.create_array({}, data=frames, chunks=chunks)
    lazy = da.from_zarr(store)
    given = {"zarr": store, "from_zarr": lazy, "derived": lazy + 0, "list": list(lazy)}[kind]
    options = {"method": "spatial_frequency", "block": 4, "focus_channel": 1, "reference": 0}
    assert_seamless(mfif.fuse(given, **options), mfif.fuse(frames, align=False, **options), 255)


@pytest.mark.parametrize("shape", [(1, 1), (1, 300), (97, 5), (193, 96)])
def test_awkward_sizes_go_to_zarr(shape, rng):
    frames = rng.random((2, *shape), np.float32)
    store = {}
    mfif.fuse(da.from_array(frames, 40), method="lp", levels=1).to_zarr(store)
    np.testing.assert_allclose(
        zarr.open(store)[:], mfif.fuse(frames, method="lp", levels=1, align=False), atol=1e-6
    )


def test_nothing_is_read_until_it_is_computed():
    assert mfif.fuse(unreadable((3, 500, 500)), method="gff").shape == (500, 500)
    assert mfif.filters.edge_aware(unreadable((500, 500, 3))).shape == (500, 500, 3)


def test_the_first_pass_keeps_no_chunks_for_the_second():
    reads = collections.Counter()

    def read(block_id):
        reads[block_id] += 1
        return np.zeros((1, 96, 96), np.float32)

    frames = da.map_blocks(read, chunks=((1, 1), (96, 96), (96, 96)), meta=np.empty((0, 0, 0), np.float32))
    mfif.fuse(frames, method="spatial_frequency", block=2).compute(scheduler="sync")
    assert set(reads.values()) == {2}


def test_a_cluster_gives_the_same_result(frames, tmp_path):
    distributed = pytest.importorskip("distributed")
    stack = frames[:, :200, :300]
    store = zarr.create_array(tmp_path / "stack.zarr", data=stack, chunks=(1, 64, 64))
    expected = mfif.fuse(store, method="spatial_frequency").compute()
    cluster = distributed.LocalCluster(n_workers=1, host="127.0.0.1", dashboard_address="127.0.0.1:0")
    with cluster, distributed.Client(cluster):
        for given in store, da.from_zarr(store).persist():
            mfif.scaling.save_tiled(tmp_path / "out.tif", mfif.fuse(given, method="spatial_frequency"))
            np.testing.assert_array_equal(mfif.io.imread(tmp_path / "out.tif"), expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(({"method": name}, f"{name} cannot be run tile by tile") for name in GLOBAL_METHODS),
        ({"method": "lp", "reference": 7}, "reference is 7"),
        ({"method": "gff", "base_eps": 0}, "base_eps is 0"),
    ],
)
def test_what_cannot_be_tiled_says_so_at_once(options, message):
    with pytest.raises(ValueError, match=message):
        mfif.fuse(unreadable((3, 500, 500)), **options)


def test_frames_of_two_dtypes_are_refused():
    with pytest.raises(ValueError, match="dtypes uint16, uint8"):
        mfif.fuse([unreadable((9, 9)), unreadable((9, 9)).astype(np.uint16)], method="lp")


def test_every_filter_is_tested_here():
    assert {name for name, _ in FILTERS} | set(GLOBAL_FILTERS) == set(mfif.filters.__all__)


@pytest.mark.parametrize(("name", "options"), FILTERS)
def test_tiled_filter_matches_whole(name, options):
    image = np.float32(texture((250, 301, 3)) * np.linspace(0.1, 1, 301)[:, None])
    function = getattr(mfif.filters, name)
    assert_seamless(function(da.from_array(image, (70, 50, 1)), **options), function(image, **options), 1)


@pytest.mark.parametrize("name", ["edge_aware", "guided"])
@pytest.mark.parametrize("lazy", ["image", "guide"])
def test_a_guide_and_a_channel_axis(name, lazy):
    arrays = {
        "image": np.float32(texture((200, 230, 3))).transpose(2, 0, 1),
        "guide": stripes(2, (200, 230))[1],
    }
    options = {"channel_axis": 0, **dict(FILTERS[::-1])[name]}
    whole = getattr(mfif.filters, name)(**arrays, **options)
    arrays[lazy] = zarr.create_array({}, data=arrays[lazy], chunks=(64,) * arrays[lazy].ndim)
    tiled = getattr(mfif.filters, name)(**arrays, **options)
    assert_seamless(tiled.transpose(1, 2, 0), whole.transpose(1, 2, 0), 1)


@pytest.mark.parametrize("name", GLOBAL_FILTERS)
def test_a_global_filter_says_so(name):
    with pytest.raises(ValueError, match=f"{name} cannot be run tile by tile"):
        getattr(mfif.filters, name)(unreadable((500, 500)))
