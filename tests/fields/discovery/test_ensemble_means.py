"""Summaries of an ensemble that are filed like members, and members that are named like something else."""

import numpy as np
import pytest
from model_output import cf_time, noise, opened, write

from seatrial import InputError


def runs(members=6, seed=0):
    values = 280 + noise((1, 2, 5, 6)) + 0.1 * noise((members, 2, 5, 6), seed + 1)
    values[..., 0, :2] = -1e34
    return {f"mem{n:02}": one for n, one in enumerate(values, 1)}


def filed(folder, members, path="{}/history.nc", dtype="f8"):
    for name, values in members.items():
        write(folder / path.format(name), {**cf_time([0, 1]), "t": ("time y x", values.astype(dtype))})
    return folder


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(
    "summaries",
    [
        {"ensmean": np.mean},
        {"mem00": np.mean},
        {"avg": np.mean, "spread": np.std, "low": np.min, "high": np.max},
    ],
    ids=" ".join,
)
def test_the_mean_of_the_members_is_refused_on_either_side(tmp_path, summaries, dtype):
    members = runs()
    made = {name: reduce(list(members.values()), axis=0) for name, reduce in summaries.items()}
    mixed = filed(tmp_path / "mixed", members | made, dtype=dtype)
    sound = filed(tmp_path / "sound", runs(seed=1), dtype=dtype)
    for sides in ((mixed, sound), (sound, mixed)):
        with pytest.raises(InputError, match=f"mixed: {next(iter(made))} is the mean of the other members"):
            opened(*sides)
    assert opened(mixed / "mem0[1-6]").members == tuple(members)
    assert len(opened(mixed, files_are="members").members) == len(members | made)


def test_a_run_is_a_member_whatever_it_is_called(tmp_path):
    members = runs(7)
    members["ensmean"] = members.pop("mem07")
    assert len(opened(filed(tmp_path, members)).members) == 7


def test_the_middle_run_of_a_sweep_is_a_member(tmp_path):
    members = {f"mem{n}": 280 + noise((2, 5, 6)) + 0.01 * n * noise((2, 5, 6), 1) for n in range(1, 6)}
    assert len(opened(filed(tmp_path, members)).members) == 5


@pytest.mark.parametrize("path", ["run_d0{}.nc", "tile{}.nc", "tile{}/history.nc"])
def test_members_named_like_nests_or_tiles_are_offered_their_option(tmp_path, cli, path):
    sides = [
        filed(tmp_path / str(seed), dict(enumerate(runs(seed=seed).values(), 1)), path) for seed in (0, 1)
    ]
    refused = cli("compare", *sides)
    assert refused.status == 2
    assert "--files-are members" in refused.err
    assert "6 + 6 members" in cli("compare", *sides, "--files-are", "members").out


def test_a_glob_that_the_shell_has_expanded_is_explained(tmp_path, cli):
    refused = cli("compare", *filed(tmp_path, runs()).iterdir())
    assert refused.status == 2
    assert "in quotes" in refused.err
