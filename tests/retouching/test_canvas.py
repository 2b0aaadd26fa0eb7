import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mfif
from mfif.retouching import Canvas, CorrectedFrames, _canvas
from tests.retouching.scenes import fused, noise, unsteady

POINTS = st.lists(st.tuples(st.floats(-30, 230), st.floats(-30, 230)), min_size=1, max_size=4)


@pytest.fixture(scope="module")
def stack():
    frames, _ = unsteady()
    fusion = fused(frames, align="auto")
    return frames, fusion, CorrectedFrames(frames, fusion)


def draw(canvas, frame, points, radius=10, **options):
    stroke = canvas.stroke(frame, radius, **options)
    for point in points:
        stroke.extend(point)
    return stroke


def state(fusion):
    return fusion.image, fusion.index, fusion.confidence, fusion.depth()


def same(a, b):
    return all(map(np.array_equal, state(a), state(b)))


@given(points=POINTS, radius=st.floats(0.5, 60), feather=st.sampled_from([0, 2, 9]))
def test_a_stroke_is_what_retouch_gives_and_undo_is_exact(stack, points, radius, feather):
    frames, fusion, corrected = stack
    unmarked = fusion.with_arrays(np.zeros_like)
    canvas = Canvas(unmarked)
    draw(canvas, corrected.frame(2), points, radius, feather=feather)
    painted = canvas.result()
    assert same(painted, mfif.retouch(frames, unmarked, np.where(canvas.index == 2, 2, -1), feather=feather))
    canvas.undo()
    assert same(canvas.result(), unmarked)
    canvas.redo()
    assert same(canvas.result(), painted)


def test_a_fast_stroke_is_an_unbroken_band(stack):
    _, fusion, corrected = stack
    canvas = Canvas(fusion.with_arrays(np.zeros_like))
    draw(canvas, corrected.frame(1), [(100, 20), (100, 180)], 10)
    y, x = np.indices((200, 200))
    assert np.array_equal(canvas.index == 1, np.hypot(y - 100, x - x.clip(20, 180)) <= 10)
    assert (canvas.origin((100.4, 150)), canvas.origin((5, 5)), canvas.origin((-1, 5))) == (1, 0, None)


def test_history(stack):
    _, fusion, corrected = stack
    canvas = Canvas(fusion)
    draw(canvas, corrected.frame(0), [(-50, -50)])
    assert not canvas.can_undo
    draw(canvas, corrected.frame(0), [(50, 50)])
    first = canvas.result()
    second = draw(canvas, corrected.frame(2), [(55, 55)])
    canvas.undo()
    second.extend((90, 90))
    assert same(canvas.result(), first)
    assert canvas.can_redo
    draw(canvas, corrected.frame(1), [(150, 150)])
    assert not canvas.can_redo
    for _ in range(3):
        canvas.undo()
    assert same(canvas.result(), fusion)


def test_the_oldest_strokes_are_forgotten(stack, monkeypatch):
    _, fusion, corrected = stack
    monkeypatch.setattr(_canvas, "HISTORY_BYTES", 1)
    canvas = Canvas(fusion)
    draw(canvas, corrected.frame(0), [(50, 50)])
    first = canvas.result()
    draw(canvas, corrected.frame(2), [(50, 50)])
    canvas.undo()
    assert not canvas.can_undo
    assert same(canvas.result(), first)


def test_separate_channels_are_painted_apart():
    frames = noise((3, 30, 30, 2))
    fusion = fused(frames)
    canvas = Canvas(fusion)
    draw(canvas, CorrectedFrames(frames, fusion).frame(1), [(15, 15)], 99, channels=[1])
    assert np.array_equal(canvas.image, np.dstack([fusion.image[..., 0], frames[1, ..., 1]]))
    assert np.array_equal(canvas.index[..., 0], fusion.index[..., 0])
    assert canvas.origin((3, 3), channel=1) == 1


def test_memory_does_not_grow_with_the_frames_seen():
    class Made(list):
        def __getitem__(self, number):
            return np.full((300, 300), number, np.float32)

    frames = Made(range(30))
    corrected = CorrectedFrames(frames, fused(frames))
    tracemalloc.start()
    seen = [corrected.frame(number).pixels[0, 0, 0] for number in range(30)]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert seen == list(range(30))
    assert peak < 4 * frames[0].nbytes
    assert corrected.loaded(29)
    assert not corrected.loaded(0)
