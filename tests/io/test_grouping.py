"""Which named files are one stack, and in what order."""

import itertools
import re
import uuid
from pathlib import Path

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st

from mfif import io

# As instruments write them. {w} tells wells or sites apart, {c} channels and {z} planes.
SCHEMES = [
    "A0{w}_z{z}_ch{c}",
    "T01F{w}Z{z:02}C{c}",
    "r01c0{w}f01p{z:02}-ch{c}sk1fk1fl1",
    "{w}_00001_Z{z:03}_CH{c}",
    "plate_B0{w}_T0001F001L01A0{c}Z{z:02}C0{c}",
    "A - {w}(fld 1 wv Cy{c} z {z})",
    "A{w}--W0000{w}--P00001--Z{z:05}--T00000--GFP{c}",
    "Series00{w}_z{z:02}_ch0{c}",
    "img_channel00{c}_position00{w}_time000000000_z{z:03}",
    "Pos{w}/img_000000000_Cy{c}_{z:03}",
    "TimePoint_1/ZStep_{z}/plate_E07_s{w}_w{c}{guid}",
    "z{z:02}/well{w}/channel{c}",
    "{serial:04}_A0{w}_c{c}_z{z}",
    "A0{w}_z{height}um_ch{c}",
]


def stacks_of(names, **options):
    return io.survey({Path(f"{name}.tif"): () for name in names}, **options).stacks


def name_of(scheme, w, c, z, serial):
    guid = str(uuid.UUID(int=serial * 0x9E3779B97F4A7C15F39CC0605CEDC835 % 2**128)).upper()
    return scheme.format(w=w, c=c, z=z, serial=serial, guid=guid, height=0.75 * z - 1.25)


@pytest.mark.parametrize("scheme", SCHEMES)
@given(wells=st.integers(1, 3), channels=st.integers(1, 3), planes=st.integers(2, 12), order=st.randoms())
def test_wells_and_channels_are_never_mixed(scheme, wells, channels, planes, order):
    serial = itertools.count(1)
    expected = [
        [name_of(scheme, w, c, z, next(serial)) for z in range(1, planes + 1)]
        for w, c in itertools.product(range(1, wells + 1), range(1, channels + 1))
    ]
    names = list(itertools.chain(*expected))
    order.shuffle(names)
    found = [[path.with_suffix("").as_posix() for path in files] for files in stacks_of(names).values()]
    assert sorted(found) == sorted(expected)


@pytest.mark.parametrize(
    "names",
    [
        "z1 z2 z10",
        "z-1 z-2 z-10",
        "z-2 z-1 z0 z1",
        "z_-3.0um z_-1.5um z_0.0um z_1.25um z_1.5um",
        "focus_-10 focus_-2 focus_3",
        "h_0,25mm h_0,5mm h_1mm",
        "v1.1 v1.2 v1.10",
        "IMG_9998 IMG_9999 IMG_0001 IMG_0002",
        "IMG_0001 IMG_0002 IMG_9000",
        "Z6_0001 Z6_0002 Z6_0003",
        "20240501_120019_0 20240501_120019_1 20240501_120020_0 20240501_120020_1",
        "IMG_120019 IMG_120019-1 IMG_120020 IMG_120020-1",
        "120001_z1 120001_z2 120002_z3 120002_z4",
        "far middle near",
    ],
)
def test_one_stack_in_its_order(tmp_path, names):
    for number, name in enumerate(names.split()):
        tifffile.imwrite(tmp_path / f"{name}.tif", np.full((2, 2), number, np.uint8))
    shell = sorted(map(str, tmp_path.iterdir()))
    for sources in tmp_path, tmp_path / "*.tif", shell:
        assert [frame[0, 0] for frame in io.open_stack(sources)] == list(range(len(shell)))


@pytest.mark.parametrize(
    ("names", "field"),
    [
        ("A01_1 A01_2 A02_1 A02_2", r"A02_\[1\]"),
        ("DAPI_1 DAPI_2 Cy5_1 Cy5_2", r"Cy5_\[1\]"),
        ("01_a 01_b 02_a 02_b", r"\[01\]_b"),
        ("20240501_120000_1 20240501_120000_2 20240501_123000_1 20240501_123000_2", r"123000_\[1\]"),
    ],
)
def test_an_ambiguity_is_named(names, field):
    with pytest.raises(ValueError, match=f"{field}.*--plane-number"):
        stacks_of(names.split())
    assert len(stacks_of(names.split(), picked=True)) == 1


def test_the_stage_decides_between_two_numbers(tmp_path):
    for z, site in itertools.product(range(3), range(2)):
        place = {"PositionX": [500.0 * site], "PositionY": [0.0], "PositionZ": [2.5 * z + site]}
        values = np.full((2, 2), 10 * site + z, np.uint8)
        tifffile.imwrite(tmp_path / f"{z}_s{site}.ome.tif", values, metadata={"Plane": place})
    stacks = io.open_stacks(tmp_path)
    assert {label: [f[0, 0] for f in stack] for label, stack in stacks.items()} == {
        "p0": [0, 1, 2],
        "p1": [10, 11, 12],
    }
    assert stacks["p1"].metadata(1).z_step == 2.5
    assert stacks["p1"].metadata(1).from_stage


@pytest.mark.parametrize(
    ("scheme", "channels"),
    [
        ("img_00000000{t}_{name}_{z:03}", ("Cy5", "DAPI")),
        ("img_channel00{c}_position000_time00000000{t}_z{z:03}", ("channel000", "channel001")),
        ("TimePoint_{t}/ZStep_{z}/plate_C02_w{c}", ("w0", "w1")),
    ],
)
def test_channels_and_times_in_files_of_their_own_are_joined(tmp_path, scheme, channels):
    values = np.arange(2 * 3 * 2 * 2 * 2, dtype=np.uint8).reshape(2, 3, 2, 2, 2)
    for t, z, c in np.ndindex(2, 3, 2):
        path = tmp_path / (scheme.format(t=t, z=z, c=c, name=("Cy5", "DAPI")[c]) + ".tif")
        path.parent.mkdir(parents=True, exist_ok=True)
        tifffile.imwrite(path, values[t, z, ..., c])
    stacks = io.open_stacks(tmp_path)
    np.testing.assert_array_equal([list(stack) for stack in stacks.values()], values)
    assert stacks["t1"].metadata(0).channels == channels
    assert stacks["t1"].metadata(0).from_stage
    assert len(stacks["t1"].inputs) == 6


def test_a_stack_for_each_channel_and_time_point_is_joined(tmp_path):
    values = np.arange(2 * 5 * 2 * 2 * 2, dtype=np.uint8).reshape(2, 5, 2, 2, 2)
    for t, (c, name) in itertools.product(range(2), enumerate(("w1DAPI", "w2GFP"))):
        tifffile.imwrite(tmp_path / f"cell_{name}_t{9 + t}.tif", values[t, ..., c], photometric="minisblack")
    stacks = io.open_series(tmp_path)
    np.testing.assert_array_equal([list(stack) for stack in stacks], values)
    assert stacks[0].metadata(0).channels == ("w1DAPI", "w2GFP")


def test_wells_are_not_joined(tmp_path):
    for well, z in itertools.product(("C01", "C02"), (1, 2)):
        tifffile.imwrite(tmp_path / f"{well}_z{z}.tif", np.zeros((2, 2), np.uint8))
    for sources in tmp_path, list(tmp_path.iterdir())[::-1]:
        with pytest.raises(ValueError, match=r"'C01' and 'C02'.*mfif batch"):
            io.open_stack(sources)


@pytest.mark.parametrize(
    ("names", "planes"),
    [
        ("ZStep_1/a ZStep_1/b ZStep_2/a ZStep_2/b", True),
        ("z1/first z2/second", True),
        ("Z6/DSC_1 Z6/DSC_2 Z7/DSC_1 Z7/DSC_2", False),
        ("plane1/IMG_1 plane1/IMG_2 plane2/IMG_3 plane2/IMG_4", False),
        ("z1/img_z1 z1/img_z2 z2/img_z1 z2/img_z2", False),
    ],
)
def test_folders_of_planes_are_told_from_folders_of_stacks(tmp_path, names, planes):
    for name in names.split():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / f"{name}.tif").touch()
    images, inner = io.list_planes(tmp_path)
    assert (len(images), len(inner)) == ((len(names.split()), 0) if planes else (0, 2))


@pytest.mark.parametrize(("pattern", "count"), [(r"\d+$", 2), (".+", 1)])
def test_a_plane_number_of_the_user_s(tmp_path, pattern, count):
    names = ["bee_1", "bee_2", "fly_1", "fly_2"]
    assert len(stacks_of(names, plane_number=re.compile(pattern))) == count
    for day, name in itertools.product(("day1", "day2"), names):
        (tmp_path / day).mkdir(exist_ok=True)
        (tmp_path / day / f"{name}.tif").touch()
    assert len(io.list_planes(tmp_path, re.compile(pattern))[1]) == 2


PIECES = st.sampled_from(
    ["z", "Z", "ch", "A", "_", "-", ".", " ", "0", "1", "2", "01", "120019", "img_", "٣", "µm"]
)


@given(st.lists(st.lists(PIECES, min_size=1, max_size=6).map("".join), min_size=1, max_size=8, unique=True))
def test_every_file_is_accounted_for(names):
    paths = {Path(f"x{name}.tif"): () for name in names}
    try:
        found = io.survey(paths)
    except ValueError as error:
        assert "--plane-number" in str(error) or "twice" in str(error)  # noqa: PT017
    else:
        assert sorted([*itertools.chain(*found.stacks.values()), *found.left_out]) == sorted(paths)
