"""Pieces of a grid give back the array that they were cut from."""

import itertools

import numpy as np
import pytest
from model_output import cf_time, means, noise, opened, write
from numpy.testing import assert_allclose, assert_array_equal

from seatrial import InputError

WHOLE = noise((2, 1, 3, 7, 9))
BOXES = list(itertools.product([slice(0, 4), slice(4, 7)], [slice(0, 2), slice(2, 9)]))


def write_pieces(folder, boxes, describe, name="m{n}/out_{piece}.nc"):
    for n, values in enumerate(WHOLE):
        for piece, (rows, columns) in enumerate(boxes):
            variables, attributes = describe(rows, columns)
            field = {"t": ("time lev y x", values[..., rows, columns])}
            write(folder / name.format(n=n, piece=piece), cf_time([0]) | variables | field, attributes)


@pytest.mark.parametrize("way", [1, -1])
@pytest.mark.parametrize("rim", [0, 1])
def test_by_axes(tmp_path, way, rim):
    boxes = [(rows, slice(columns.start, columns.stop + rim)) for rows, columns in BOXES]
    write_pieces(
        tmp_path,
        boxes,
        lambda y, x: ({"y": ("y", way * np.arange(7.0)[y]), "x": ("x", np.arange(9.0)[x])}, {}),
    )
    assert_array_equal(means(opened(tmp_path), "t", 11), WHOLE[:, 0])


def test_by_declared_positions_without_their_halos(tmp_path):
    def describe(rows, columns):
        return {}, {
            "DOMAIN_position_first": [columns.start + 1, rows.start + 1],
            "DOMAIN_halo_size_start": [int(columns.start > 0), 0],
        }

    write_pieces(tmp_path, [(rows, slice(max(x.start - 1, 0), x.stop)) for rows, x in BOXES], describe)
    assert_array_equal(means(opened(tmp_path), "t"), WHOLE[:, 0])


def test_tiles_of_other_shapes_are_stacked(tmp_path):
    write_pieces(tmp_path, BOXES, lambda *_: ({}, {}), "m{n}/out.tile{piece}.nc")
    ensemble = opened(tmp_path)
    found = means(ensemble, "t", 13)
    assert (found.shape, ensemble.fields["t"].levels) == ((2, 4, 3, 4, 7), 3)
    assert_array_equal(found[:, 2, :, :3, :2], WHOLE[:, 0, :, 4:, :2])
    assert_array_equal(np.sort(found[np.isfinite(found)]), np.sort(WHOLE, None))


def test_tiles_that_are_in_pieces_themselves(tmp_path):
    for n, tile, piece in itertools.product((0, 1), (1, 2, 3), (0, 1)):
        variables = {
            "x": ("x", 3.0 * piece + np.arange(3)),
            "t": ("y x", WHOLE[n, 0, tile - 1, :, 3 * piece :][:, :3]),
        }
        write(tmp_path / f"m{n}/air.tile{tile}.nc.{piece:04}", variables)
    assert_array_equal(means(opened(tmp_path), "t"), WHOLE[:, 0, :, :, :6])


def test_a_mesh_that_is_dealt_out_and_packed_piece_by_piece(tmp_path):
    values = noise((2, 12))
    for n, piece in itertools.product((0, 1), range(3)):
        step = 1e-3 * (piece + 1)
        packed = np.round(values[n, piece::3] / step).astype("i2")
        variables = {
            "cell": ("cell", np.arange(12, dtype="i4")[piece::3]),
            "t": ("cell", packed, {"scale_factor": step}),
        }
        write(tmp_path / f"m{n}_{piece}.nc", variables)
    ensemble = opened(tmp_path)
    assert_allclose(means(ensemble, "t"), values, atol=1.5e-3)
    assert ensemble.fields["t"].rounding.absolute == pytest.approx(3e-3)


def test_pieces_that_all_members_lack_are_missed(tmp_path):
    def describe(rows, columns):
        return {"y": ("y", np.arange(7.0)[rows]), "x": ("x", np.arange(9.0)[columns])}, {"NumFilesInSet": 4}

    write_pieces(tmp_path, BOXES[:3], describe)
    with pytest.raises(InputError, match="3 of the 4 pieces"):
        opened(tmp_path)
    assert np.isnan(means(opened(tmp_path, allow_missing=True), "t")[..., 4:, 2:]).all()
