import pytest

import seatrial
from seatrial import InputError

FILES = ["data/a.nc", "data/b.nc", "data/deep/c.nc", "data/notes.txt", "odd[1].txt", "v[2]/d.nc"]


@pytest.fixture
def run(bench):
    """Gives the names in the first run's folder, with @ after a link."""
    for name in FILES:
        bench.write(name, "mine")

    def run(more, script="true", **options):
        seatrial.run(bench.define(script, runs=1, more=more), bench.out, **options)
        folder = bench.out / "runs/00001"
        paths = (path for path in folder.rglob("[!.]*") if path.is_symlink() or path.is_file())
        return {f"{p.relative_to(folder)}{'@' * p.is_symlink()}" for p in paths if p.suffix != ".log"}

    return run


@pytest.mark.parametrize(
    ("more", "names"),
    [
        ('link = ["data/*.nc", "data/a.*"]', "a.nc@ b.nc@"),
        ('copy = "data/**/*.nc"', "a.nc b.nc c.nc"),
        ('link = { input = "data/*" }', "input/a.nc@ input/b.nc@ input/deep@ input/notes.txt@"),
        ('copy = { "." = "data/**" }', "a.nc b.nc deep/c.nc notes.txt"),
        ('link = ["odd[1].txt", "{{ study_dir }}/v[2]/*"]', "odd[1].txt@ d.nc@"),
        ('link = ["data/*.*"]\ncopy = ["data/b.nc"]\ntemplates = ["data/*.txt"]', "a.nc@ b.nc notes.txt"),
        ('link = ["data/*.nc"]\ncopy = ["data/a.nc"]\noutputs = ["a.nc"]', "a.nc b.nc@"),
        ('link = ["*.made"]\nbuild = ["touch", "new.made"]', "new.made@"),
    ],
)
def test_what_a_glob_puts_into_a_run(run, more, names):
    assert run(more) == set(names.split())


def test_templates_by_glob_are_filled(run, bench):
    bench.write("data/run.nml.j2", "run {{ run }}")
    assert run('templates = { setup = "data/*.j2" }') == {"setup/run.nml"}
    assert (bench.out / "runs/00001/setup/run.nml").read_text() == "run 1"


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ('link = ["data/*.grib"]', r"no file matches data/\*\.grib"),
        ('copy = ["**/a.nc"]', "data/a.nc and other/a.nc would have the same name"),
        ('copy = ["other/a.nc"]\nlink = ["data/*"]', "would have the same name"),
        ('link = ["data/*"]\ncopy = { deep = "other/*" }', "cannot put a file at 'deep/a.nc'"),
        ('link = ["data/*"]\noutputs = ["./b.nc"]', "takes in b.nc"),
        ('link = ["data/*"]\noutputs = ["b*.nc"]', "takes in b.nc"),
        ('link = ["data/*"]\noutputs = ["deep/c.nc"]', "takes in deep"),
        ('copy = ["data/*"]\noutputs = ["b.nc"]', "takes in b.nc"),
    ],
)
def test_refused_before_any_run(run, bench, more, message):
    bench.write("other/a.nc", "")
    with pytest.raises(InputError, match=message):
        run(more, "echo theirs | tee b.nc deep/c.nc")
    assert not bench.out.exists()


@pytest.mark.parametrize("more", ['link = ["*"]', 'copy = { all = "**/*" }'])
def test_no_glob_takes_in_a_studys_runs_or_its_file(run, bench, more):
    bench.out.mkdir()
    names = run(more)
    assert not any("out" in name or "study" in name for name in names)
    assert run(more + " # resumes after a comment") == names
    bench.out = bench.home / "second out"
    assert run(more) == names


@pytest.mark.parametrize(
    "change",
    [
        lambda data: (data / "new.nc").touch(),
        lambda data: (data / "a.nc").unlink(),
        lambda data: (data / "a.nc").write_text("changed"),
    ],
)
def test_a_change_among_the_matches_is_a_change_of_the_study(run, bench, change):
    run('link = ["data/*.nc"]')
    (bench.home / "data/notes.txt").unlink()
    run('link = ["data/*.nc"]')
    change(bench.home / "data")
    with pytest.raises(InputError, match=r"has changed.*data/[*a]\.nc"):
        run('link = ["data/*.nc"]')
    assert run('link = ["data/*.nc"]', keep_results=True) == {"a.nc@", "b.nc@"}
