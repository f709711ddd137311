import netCDF4
import numpy as np
import pytest
from scipy import stats

import seatrial
from seatrial import InputError


def restart(path, file_format="NETCDF3_64BIT_DATA", dtype="f8", **storage):
    with netCDF4.Dataset(path, "w", format=file_format) as file:
        file.title = "restart"
        file.createDimension("Time", None)
        file.createDimension("cell", 4000)
        values = np.random.default_rng(0).uniform(1, 30, (2, 4000))
        values[:, :4] = [-999, -1e34, 9.969209968386869e36, 0]
        for name in ("temp", "salt"):
            variable = file.createVariable(name, dtype, ("Time", "cell"), fill_value=-999, **storage)
            variable.set_auto_mask(False)
            variable[:] = values
        file.createVariable("levels", "i4", ("cell",))[:] = 7
        file.createVariable("calm", "f8", ("cell",))[:] = 0
    return path


def raw(path, name):
    with netCDF4.Dataset(path) as file:
        file.set_auto_maskandscale(False)
        return file[name][:]


@pytest.mark.parametrize(
    "file_format",
    ["NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF3_64BIT_DATA", "NETCDF4_CLASSIC", "NETCDF4"],
)
def test_only_the_variables_data_cells_change(tmp_path, file_format):
    storage = {"zlib": True} if file_format == "NETCDF4" else {}
    source = restart(tmp_path / "restart.nc", file_format, **storage)
    before = source.read_bytes()
    source.chmod(0o444)
    member = seatrial.perturb(source, "temp", members=2, out=tmp_path / "members").files[1]
    assert source.read_bytes() == before
    old, new = raw(source, "temp"), raw(member, "temp")
    assert np.array_equal(new[:, :4], old[:, :4])
    x = ((new[:, 4:] - old[:, 4:]) / old[:, 4:]).ravel()
    assert abs(x).max() <= 1e-14 + 2**-53
    assert stats.kstest(x, stats.uniform(-1e-14, 2e-14).cdf).statistic < 0.03
    assert np.array_equal(raw(member, "salt"), raw(source, "salt"))
    with netCDF4.Dataset(member) as copy, netCDF4.Dataset(source) as original:
        assert (copy.data_model, copy.__dict__) == (file_format, original.__dict__)
        assert copy["temp"].filters() == original["temp"].filters()
        assert copy.dimensions["Time"].isunlimited()


def test_members_are_seeded_and_independent(tmp_path, cli):
    source = restart(tmp_path / "restart.nc")

    def noise(out, *options):
        assert cli("perturb", source, "--var", "temp", "--out", tmp_path / out, *options).status == 0
        return [
            (raw(path, "temp") - raw(source, "temp")).ravel() for path in sorted((tmp_path / out).iterdir())
        ]

    three, two = noise("a", "--members", 3), noise("b", "--members", 2, "--var", "salt")
    assert np.array_equal(three[:2], two)
    correlation = np.corrcoef([*three, *noise("c", "--members", 1, "--seed", 1)])
    assert abs(correlation - np.eye(4)).max() < 0.08


def test_the_amplitude_that_a_refusal_names_works(tmp_path, cli):
    command = ["perturb", restart(tmp_path / "r.nc", dtype="f4"), "--var", "temp", "--out", tmp_path / "m"]
    refusal = cli(*command)
    assert refusal.status == 2
    assert "float32" in refusal.err
    assert not (tmp_path / "m").exists()
    amplitude = refusal.err.split()[-1].rstrip(".")
    assert cli(*command, "--amplitude", amplitude, "--members", 2, "--json").json["changed"] > 0.95


@pytest.mark.parametrize(
    ("name", "words"), [("tmep", "Choose from temp, salt"), ("levels", "int32"), ("calm", "zero or missing")]
)
def test_variables_that_cannot_be_perturbed(tmp_path, name, words):
    with pytest.raises(InputError, match=words):
        seatrial.perturb(restart(tmp_path / "r.nc"), name, out=tmp_path / "m")


def test_quantization_that_undoes_the_perturbation_is_noticed(tmp_path):
    source = restart(tmp_path / "r.nc", "NETCDF4", least_significant_digit=3)
    with pytest.raises(InputError, match="quantization"):
        seatrial.perturb(source, "temp", out=tmp_path / "m")
    assert not (tmp_path / "m").exists()


def test_a_truncated_file_is_refused(tmp_path):
    source = restart(tmp_path / "r.nc")
    source.write_bytes(source.read_bytes()[:-5000])
    with pytest.raises(InputError, match=r"r\.nc"):
        seatrial.perturb(source, "temp", out=tmp_path / "m")


@pytest.mark.parametrize("file_format", ["NETCDF3_CLASSIC", "NETCDF4"])
def test_only_its_own_members_are_replaced_unasked(tmp_path, file_format):
    source, out = restart(tmp_path / "r.nc", file_format), tmp_path / "m"
    seatrial.perturb(source, "temp", members=2, amplitude=0.01, out=out)
    seatrial.perturb(source, "salt", members=3, rng=1, out=out)
    with netCDF4.Dataset(out / "r_0002.nc", "r+") as member:
        member["temp"][...] += 0.1
    edited = (out / "r_0002.nc").read_bytes()
    with pytest.raises(InputError, match=r"r_0002\.nc: this is no perturbed copy.*overwrite=True"):
        seatrial.perturb(source, "temp", members=3, out=out)
    assert (out / "r_0002.nc").read_bytes() == edited
    seatrial.perturb(source, "temp", members=2, out=out, overwrite=True)
    assert sorted(path.name for path in out.iterdir()) == ["r_0001.nc", "r_0002.nc"]


def test_old_members_never_stay_among_new_ones(tmp_path):
    source = restart(tmp_path / "r.nc")
    seatrial.perturb(source, "temp", members=3, out=tmp_path / "m")
    with pytest.raises(InputError, match=r"r_0003\.nc"):
        seatrial.perturb(source, "temp", members=2, out=tmp_path / "m", rng=5)


ENSEMBLE = """
[parameters.kappa]
default = 1000.0
[ensemble]
members = 3
file = "restart.nc"
variables = ["temp"]
[variants.control]
[variants.test]
kappa = 999
members = 2
[model]
command = ["sh", "-c", 'cp "$1" history.nc; echo $0', "{{ kappa }} {{ seed }}", "restart.nc"]
outputs = ["history.nc"]
"""


def test_every_member_of_every_variant_has_its_own_perturbation(bench):
    before = restart(bench.home / "restart.nc").read_bytes()
    result = seatrial.run(bench.write("study.toml", ENSEMBLE), bench.out, jobs=1)
    runs = [run for variant in result.variants.values() for run in variant.runs]
    assert len({before, *(run.outputs[0].read_bytes() for run in runs)}) == 6
    kappas, seeds = zip(*((run.folder / "stdout.log").read_text().split() for run in runs), strict=True)
    assert kappas == ("1000.0",) * 3 + ("999.0",) * 2
    assert len(set(seeds)) == 5
    assert bench.column("variant") == ["control"] * 3 + ["test"] * 2
    assert bench.column("status", bench.out / "test") == ["succeeded"] * 2
    assert (bench.home / "restart.nc").read_bytes() == before


def test_a_variant_whose_change_never_reaches_the_model_is_refused(bench):
    restart(bench.home / "restart.nc")
    with pytest.raises(InputError, match="differ in kappa"):
        seatrial.run(bench.write("study.toml", ENSEMBLE.replace("{{ kappa }}", "")), bench.out)
    assert not bench.out.exists()
