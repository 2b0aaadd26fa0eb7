import numpy as np
import pytest

import mfif
from mfif.core.arrays import LARGEST, as_image
from mfif.kernels.devices import choose_backend


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("value", "message"), [(np.nan, "NaN"), (-np.inf, "infinity"), (-3e38, r"-3e\+38"), (2e15, r"2e\+15")]
)
def test_one_bad_value_is_found(dtype, value, message, device):
    image = np.full((9, 11), LARGEST, dtype)
    backend = choose_backend(device, image)
    as_image(image, backend=backend)
    image[-1, -1] = value
    with pytest.raises(ValueError, match=message):
        as_image(image, backend=backend)


@pytest.mark.parametrize("function", [mfif.fuse, mfif.align])
@pytest.mark.parametrize(("scale", "mark"), [(1, 1e20), (1, -3e38), (1e20, 1e30), (1e38, 1e38), (1, 1e300)])
def test_frames_with_a_no_data_mark_are_refused(function, scale, mark, rng):
    frames = scale * rng.random((2, 20, 30))
    frames[1, 4, 5] = mark
    with pytest.raises(ValueError, match=r"frame 1 holds the value .* replace such marks"):
        function(frames)


@pytest.mark.parametrize("dtype", ["u1", ">u2", "f4"])
@pytest.mark.parametrize(
    "view",
    [
        np.fliplr,
        np.rot90,
        np.asfortranarray,
        lambda x: x[..., ::-1],
        lambda x: x[3:, 5:],
        lambda x: x[..., :1],
    ],
)
def test_any_layout_becomes_contiguous(view, dtype, rng):
    image = view(rng.integers(256, size=(331, 250, 3)).astype(dtype))
    result = as_image(image)
    assert result.flags.c_contiguous
    assert result.dtype.isnative
    np.testing.assert_array_equal(result, image)


def test_a_path_in_place_of_an_image_is_explained():
    with pytest.raises(TypeError, match=r"frame 1 is a path; read b\.jpg with mfif\.io\.imread"):
        mfif.fuse(["a.jpg", "b.jpg"])


@pytest.mark.parametrize(
    "call",
    [
        mfif.fuse,
        lambda frames: mfif.fuse(list(frames)),
        lambda frames: mfif.fuse(frames[..., None].repeat(3, -1).transpose(1, 2, 0, 3), axis=2),
        lambda frames: mfif.filters.guided(frames[1], 2, 0.1),
        lambda frames: mfif.filters.guided(frames[0].data, 2, 0.1, guide=frames[1]),
    ],
)
def test_a_mask_is_never_dropped(call, rng):
    frames = np.ma.array(rng.integers(0, 256, (2, 20, 24), np.uint8), mask=False)
    np.testing.assert_array_equal(call(frames), call(np.ma.array(frames.data)))
    frames[1, 3, 4] = np.ma.masked
    with pytest.raises(ValueError, match="has masked values"):
        call(frames)


def test_attributes_of_the_input_are_not_read(rng):
    class Labelled(list):
        names, levels = ("only one",), 5

    frames = rng.integers(0, 256, (7, 20, 24), np.uint8)
    np.testing.assert_array_equal(mfif.fuse(Labelled(frames)), mfif.fuse(frames))


@pytest.mark.parametrize("tracked", [False, True])
def test_a_tensor_is_taken_as_its_values(tracked, rng):
    torch = pytest.importorskip("torch", reason="PyTorch is not installed")
    frames = rng.random((7, 20, 24), np.float32)
    tensor = torch.tensor(frames, requires_grad=tracked)
    np.testing.assert_array_equal(mfif.fuse(tensor), mfif.fuse(frames))
    np.testing.assert_array_equal(mfif.filters.edge_aware(tensor[0]), mfif.filters.edge_aware(frames[0]))
