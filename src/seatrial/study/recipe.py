"""From a run's values to its order: the command, the files of its folder, and what to check afterwards."""

from __future__ import annotations

import hashlib
import logging
import os
import shutil
import sys
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path, PurePath
from typing import Any

from seatrial.errors import InputError, listing
from seatrial.study.file import Study
from seatrial.study.plan import Plan
from seatrial.study.records import OUT_OF_MEMORY, OUT_OF_TIME, STDERR, STDOUT, Order
from seatrial.study.schema import ModelTable, RunTable
from seatrial.study.seeds import run_entropy, run_seed
from seatrial.study.templates import Template

log = logging.getLogger("seatrial")

_SCRIPTS = {
    ".py",
    ".sh",
    ".bash",
    ".csh",
    ".ksh",
    ".zsh",
    ".pl",
    ".jl",
    ".r",
    ".rb",
    ".m",
    ".js",
    ".jar",
    ".ncl",
}
_TEMPLATE_SUFFIXES = {".j2", ".jinja", ".template", ".tmpl"}
_LARGEST_HASHED = 2**28
_LARGEST_TEMPLATE = 2**24
_LAUNCHERS = {
    "slurm": ["srun"],
    "pbs": ["mpiexec", "-n", "{{ ranks }}"],
    "local": ["mpiexec", "-n", "{{ ranks }}"],
}


class Recipe(ABC):
    """How a study's runs are made. ``model`` and ``digests`` change whenever their outcomes could."""

    model: dict[str, Any]

    def __init__(self, study: Study) -> None:
        self.study = study
        self.metrics = {name: t.model_dump(exclude_none=True) for name, t in study.tables.metrics.items()}

    @abstractmethod
    def _fields(self, plan: Plan, values: dict[str, Any]) -> dict[str, Any]:
        """The order's fields that describe the model."""

    def digests(self, plan: Plan, out: Path) -> dict[str, str]:
        """A digest of each file that the plan's runs use, by the name that the study gives it."""
        return {}

    def check(self, plans: Sequence[Plan]) -> None:  # noqa: B027
        """Refuse what would spoil every run, before any starts."""

    def values(self, plan: Plan, run: int, folder: Path) -> dict[str, Any]:
        values = plan.values(run)
        for name, table in self.study.tables.parameters.items():
            values |= dict.fromkeys(table.settings, values[name])
        return {
            "run": run,
            "member": run,
            "seed": run_seed(plan.seed(run), plan.variant, run),
            "variant": plan.variant,
            "ranks": self.study.tables.run.ranks,
            "python": sys.executable,
            "study_dir": str(self.study.home),
            "run_dir": str(folder),
            **values,
        }

    def order(self, plan: Plan, run: int, folder: Path) -> Order:
        settings = self.study.tables.run
        fields = self._fields(plan, self.values(plan, run, folder))
        return Order(
            run,
            os.urandom(6).hex(),
            str(folder),
            metrics=self.metrics,
            scheduler=settings.scheduler,
            limits=self.limits(),
            **fields,
        )

    def limits(self) -> dict[str, float | None]:
        settings = self.study.tables.run
        if settings.scheduler == "local":
            return {}
        return {OUT_OF_TIME: self._walltime(settings), OUT_OF_MEMORY: settings.memory}

    def _walltime(self, settings: RunTable) -> float:
        timeout = self.study.tables.model and self.study.tables.model.timeout
        if settings.walltime is not None:
            return settings.walltime
        if not timeout:
            raise self.study.error("batch jobs need a wall time", "Set run.walltime, or model.timeout.")
        return timeout * 1.05 + 300  # so that a hang meets the timeout first, and counts as a crash


@dataclass
class _Inputs:
    """One run's command and files. The dictionaries go from a name in its folder to the source."""

    outputs: list[str]
    templates: dict[str, str]
    copies: dict[str, str]
    links: dict[str, str]
    perturbed: dict[str, str]
    command: list[str] = field(default_factory=list)
    programs: list[str] = field(default_factory=list)

    def placed(self) -> list[str]:
        return [*self.templates, *self.copies, *self.links, *self.perturbed]


class CommandRecipe(Recipe):
    def __init__(self, study: Study) -> None:
        super().__init__(study)
        if study.tables.model is None:
            raise study.error("there is nothing to run", "Add a [model] table with its command.")
        self._table: ModelTable = study.tables.model
        self._texts: dict[str, Template] = {}
        self._files: dict[str, Template] = {}
        self._digests: dict[str, str] = {}
        ensemble, settings = study.tables.ensemble, study.tables.run
        self._launcher = settings.launcher
        if settings.launcher is None:
            starts_itself = {"srun", "mpirun", "mpiexec", "aprun"} & {
                Path(a).name for a in self._table.command
            }
            self._launcher = (
                _LAUNCHERS[settings.scheduler] if settings.ranks > 1 and not starts_itself else []
            )
        self._environment = dict(self._table.environment)
        if settings.cores_per_rank:
            self._environment.setdefault("OMP_NUM_THREADS", str(settings.cores_per_rank))
        self.model = self._table.model_dump(by_alias=True, exclude_defaults=True)
        if ensemble and ensemble.file:
            self.model |= ensemble.model_dump(include={"file", "variables", "amplitude"})
        self.model |= {f"{n}.settings": t.settings for n, t in study.tables.parameters.items() if t.settings}

    def _fill(self, text: str, values: dict[str, Any]) -> str:
        if text not in self._texts:
            self._texts[text] = Template(text, values, self.study.path)
        return self._texts[text].fill(values)

    def _template(self, source: str, values: dict[str, Any]) -> Template:
        if source not in self._files:
            path = self.study.locate(source)
            if path.is_dir() or path.stat().st_size > _LARGEST_TEMPLATE:
                raise InputError("a template is a text file of at most 16 MB", "Use copy or link.", path)
            # Bytes that are not UTF-8, as in an old namelist's comments, pass through unchanged.
            text = path.read_text(encoding="utf-8-sig", errors="surrogateescape")
            self._files[source] = Template(text, values, path)
        return self._files[source]

    def _placed(self, files: dict[str, str] | list[str], values: dict[str, Any]) -> dict[str, str]:
        if isinstance(files, dict):
            return {self._fill(name, values): self._fill(source, values) for name, source in files.items()}
        sources = [PurePath(self._fill(source, values)) for source in files]
        placed = {s.stem if s.suffix in _TEMPLATE_SUFFIXES else s.name: str(s) for s in sources}
        if len(placed) < len(sources):
            raise self.study.error(f"two of {listing(files)} have one name", 'Name them: { "a" = "x/b" }.')
        return placed

    def _inputs(self, values: dict[str, Any]) -> _Inputs:
        table, ensemble = self._table, self.study.tables.ensemble
        perturbed = [ensemble.file] if ensemble and ensemble.file else []
        inputs = _Inputs(
            [self._fill(output, values) for output in table.outputs],
            *(
                self._placed(files, values)
                for files in (table.templates, table.copies, table.links, perturbed)
            ),
        )
        program, *arguments = (self._fill(argument, values) for argument in table.command)
        inputs.command.append(self._find_program(program, inputs))
        for argument in arguments:
            option, equals, value = argument.rpartition("=")
            inputs.command.append(option + equals + self._find_argument(value, inputs))
        return inputs

    def _is_in_run_folder(self, name: str, inputs: _Inputs) -> bool:
        path = os.path.normpath(name)
        written = [*inputs.outputs, STDOUT, STDERR, *(metric["file"] for metric in self.metrics.values())]
        return any(f"{path}/".startswith(f"{os.path.normpath(n)}/") for n in inputs.placed()) or any(
            fnmatch(path, os.path.normpath(pattern)) for pattern in written
        )

    def _find_program(self, name: str, inputs: _Inputs) -> str:
        if any(PurePath(name).is_relative_to(placed) for placed in inputs.placed()):
            return os.path.join(".", name)  # noqa: PTH118 (a Path would drop the dot)
        if "/" not in name and (not self.study.locate(name).is_file() or shutil.which(name)):
            return name
        inputs.programs.append(name)
        return str(self.study.locate(name))

    def _find_argument(self, name: str, inputs: _Inputs) -> str:
        """Users mean the file beside their study file, although the command runs in a folder of its own."""
        if not name or name.startswith("~"):
            return name
        path = self.study.locate(name)
        if not os.path.exists(path) or self._is_in_run_folder(name, inputs):  # noqa: PTH110 (never raises)
            return name
        is_program = path.suffix.lower() in _SCRIPTS or (not path.suffix and os.access(path, os.X_OK))
        if path.is_file() and (is_program or path.suffix == ".exe"):
            inputs.programs.append(name)
            return str(path)
        if PurePath(name).is_absolute() or ".." in PurePath(name).parts:
            return str(path)
        if path.is_file():  # a copy, since the model may write to it
            inputs.copies[name] = name
        return name

    def _fields(self, plan: Plan, values: dict[str, Any]) -> dict[str, Any]:
        inputs, locate = self._inputs(values), self.study.locate
        perturb = None
        if (ensemble := self.study.tables.ensemble) and inputs.perturbed:
            [(name, source)] = inputs.perturbed.items()
            perturb = {"name": name, "source": str(locate(source))}
            perturb |= ensemble.model_dump(include={"variables", "amplitude"})
            perturb |= {"entropy": run_entropy(plan.seed(values["run"]), plan.variant, values["run"])}
        return {
            "command": inputs.command,
            "launcher": [self._fill(argument, values) for argument in self._launcher or ()],
            "environment": {name: self._fill(text, values) for name, text in self._environment.items()},
            "texts": {name: self._template(s, values).fill(values) for name, s in inputs.templates.items()},
            "executable": [n for n, s in inputs.templates.items() if os.access(locate(s), os.X_OK)],
            "copies": {name: str(locate(source)) for name, source in inputs.copies.items()},
            "links": {name: str(locate(source)) for name, source in inputs.links.items()},
            "perturb": perturb,
            "timeout": self._table.timeout,
            "outputs": inputs.outputs,
            "error_patterns": self._table.error_patterns,
        }

    def _check_inputs(self, inputs: _Inputs) -> None:
        names = [os.path.normpath(name) for name in inputs.placed()]
        for name in names:
            if name.split("/")[0] in ("", ".", "..") or names.count(name) > 1 or name in (STDOUT, STDERR):
                remedy = "Give each file a name of its own inside the run's folder."
                raise self.study.error(f"cannot put a file at {name!r}", remedy)
        if linked := [name for name in inputs.links if name in inputs.outputs]:
            raise self.study.error(f"the output {linked[0]} is a link to an input", "Use copy for it.")
        for files in (inputs.templates, inputs.copies, inputs.links, inputs.perturbed):
            for path in map(self.study.locate, files.values()):
                if not path.exists():
                    raise InputError("no such file", "Paths in a study start from its file's folder.", path)

    def check(self, plans: Sequence[Plan]) -> None:
        ensemble, perturbed = self.study.tables.ensemble, set()
        for plan in plans:
            values = self.values(plan, 1, Path())
            inputs = self._inputs(values)
            self._check_inputs(inputs)
            self._fields(plan, values)
            perturbed |= set(inputs.perturbed.values())
        for source in perturbed if ensemble else ():
            from seatrial.study.perturbation import Perturbation

            assert ensemble is not None
            Perturbation(self.study.locate(source), tuple(ensemble.variables), ensemble.amplitude).check()
        used = {name for text in (*self._texts.values(), *self._files.values()) for name in text.uses}
        used |= {name for name, table in self.study.tables.parameters.items() if used & set(table.settings)}
        varying = [name for name in plans[0].columns if name != "study" and name not in used]
        varying = [n for n in varying if len({value for plan in plans for value in plan.columns[n]}) > 1]
        if varying and ensemble and "variant" not in used:
            cause = f"the variants differ in {listing(varying)}, but the model is never told"
            raise self.study.error(cause, f"Use {{{{ {varying[0]} }}}} in the command or a template.")
        if varying and not ensemble:
            log.warning(f"Neither the command nor a template uses {listing(varying)}.")
        if ensemble and not perturbed and not used & {"seed", "member", "run"}:
            log.warning("Nothing perturbs the members: set ensemble.file, or give the model {{ seed }}.")

    def digests(self, plan: Plan, out: Path) -> dict[str, str]:
        sources: dict[str, bool] = {}  # and whether a folder's content counts
        for run in self._runs_that_may_differ_in_files(plan):
            inputs = self._inputs(self.values(plan, run, out))
            self._check_inputs(inputs)
            sources |= dict.fromkeys([*inputs.programs, *inputs.links.values()], False)
            for files in (inputs.templates, inputs.copies, inputs.perturbed):
                sources |= dict.fromkeys(files.values(), True)
        sources.pop(sys.executable, None)  # as with any program on the PATH
        for source, is_copied in sources.items():
            path = self.study.locate(source)
            if is_copied and out.resolve().is_relative_to(path.resolve()):
                raise self.study.error(f"{source} holds the output folder, so it cannot be copied into it")
            if source not in self._digests and (is_copied or path.is_file()):
                self._digests[source] = _digest(path)
        return {source: self._digests[source] for source in sources if source in self._digests}

    def _runs_that_may_differ_in_files(self, plan: Plan) -> list[int]:
        """One run for each combination of choices and integers. Real numbers name no file."""
        used = {name for text in self._texts.values() for name in text.uses}
        if used & {"run", "member"}:
            return list(range(1, plan.runs + 1))
        columns = [c for c in plan.columns.values() if not all(type(value) is float for value in c)]
        return list({row: run for run, row in enumerate(zip(*columns, strict=True), 1)}.values())


def _digest(path: Path) -> str:
    if path.is_dir():
        parts = sorted(
            f"{child.name} {_digest(child)}" for child in path.iterdir() if child.name != "__pycache__"
        )
        return hashlib.sha256(os.fsencode("\n".join(parts))).hexdigest()
    if (stat := path.stat()).st_size > _LARGEST_HASHED:
        return f"{stat.st_size} bytes, changed at {stat.st_mtime:.0f}"
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
