"""Orders for a model that is a command."""

from __future__ import annotations

import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from seatrial.errors import InputError, listing
from seatrial.study.launch.recipes.build import run_build
from seatrial.study.launch.recipes.model_files import ModelFiles
from seatrial.study.launch.recipes.recipe import Recipe
from seatrial.study.spec.file import Study
from seatrial.study.spec.globs import Globs
from seatrial.study.spec.input_files import InputFiles
from seatrial.study.spec.plan import RunPlan, plan_runs
from seatrial.study.spec.programs import is_program
from seatrial.study.spec.schema import EnsembleTable, RunTable
from seatrial.study.spec.templates import Template

log = logging.getLogger("seatrial")

_LARGEST_TEMPLATE = 2**24
_MPI_LAUNCHERS = {"srun", "mpirun", "mpiexec", "aprun"}


def _launcher(settings: RunTable, command: Sequence[str]) -> list[str]:
    if settings.launcher is not None:
        return settings.launcher
    if settings.ranks == 1 or _MPI_LAUNCHERS & {Path(argument).name for argument in command}:
        return []
    if settings.scheduler != "slurm":
        return ["mpiexec", "-n", "{{ ranks }}"]
    return ["srun", f"--cpus-per-task={settings.cores_per_rank}"] if settings.cores_per_rank else ["srun"]


def _sources(files: dict[str, str] | list[str]) -> list[str]:
    return list(files.values() if isinstance(files, dict) else files)


class CommandRecipe(Recipe):
    def __init__(self, study: Study, out: Path | None = None) -> None:
        super().__init__(study)
        self._globs = Globs(study)
        if out is not None:
            self._globs.leave_out(out)
        tables = study.tables
        if tables.model is None:
            raise study.error("there is nothing to run", "Add a [model] table with its command.")
        self._table = tables.model
        self.has_build = bool(tables.model.build)
        self._texts: dict[str, Template] = {}
        self._files: dict[str, Template] = {}
        self._model_files = ModelFiles(study)
        self.used: set[str] = set()  # the names that reach the model, known after ``check``
        self._launcher = _launcher(tables.run, self._table.command)
        self.model = self._table.model_dump(by_alias=True, exclude_defaults=True)
        if tables.ensemble and tables.ensemble.file:
            self.model |= tables.ensemble.model_dump(
                by_alias=True, include={"file", "variables", "amplitude"}
            )
        self.model |= {f"{n}.settings": t.settings for n, t in tables.parameters.items() if t.settings}

    def values(self, plan: RunPlan, run: int, folder: Path) -> dict[str, Any]:
        return self._of_ensemble(plan) | super().values(plan, run, folder)

    def _of_ensemble(self, plan: RunPlan) -> dict[str, Any]:
        """A parameter of the same name comes first."""
        tables = self.study.tables
        taken = {*plan.columns, *(name for table in tables.parameters.values() for name in table.settings)}
        offered = {"amplitude", "records"} - taken
        return tables.ensemble.model_dump(include=offered, exclude_none=True) if tables.ensemble else {}

    def _fill(self, text: str, values: dict[str, Any]) -> str:
        if text not in self._texts:
            self._texts[text] = Template(text, values, self.study.path)
        return self._texts[text].fill(values)

    def _fill_file(self, source: str, values: dict[str, Any]) -> str:
        if source not in self._files:
            path = self.study.locate(source)
            if path.is_dir() or path.stat().st_size > _LARGEST_TEMPLATE:
                raise InputError("a template is a text file of at most 16 MB", "Use copy or link.", path)
            # Bytes that are not UTF-8, as in an old namelist's comments, pass through unchanged.
            text = path.read_text(encoding="utf-8-sig", errors="surrogateescape")
            if "\0" in text:
                raise InputError("this template is not plain text", "Save it as UTF-8.", path)
            self._files[source] = Template(text, values, path)
        return self._files[source].fill(values)

    def _environment(self, values: dict[str, Any]) -> dict[str, str]:
        return {name: self._fill(text, values) for name, text in self._table.environment.items()}

    def _inputs(self, values: dict[str, Any]) -> InputFiles:
        return InputFiles(self.study, self._table, lambda text: self._fill(text, values), self._globs)

    def _fields(self, plan: RunPlan, run: int, values: dict[str, Any]) -> dict[str, Any]:
        inputs, locate, ensemble = self._inputs(values), self.study.locate, self.study.tables.ensemble
        perturb = None
        if ensemble and inputs.perturbed:
            [(name, source)] = inputs.perturbed.items()
            perturb = ensemble.model_dump(by_alias=True, include={"variables", "amplitude"})
            perturb.update(name=name, source=str(locate(source)))
            perturb.update(entropy=plan.identity(run).entropy)
        return {
            "command": inputs.command,
            "launcher": [self._fill(argument, values) for argument in self._launcher],
            "environment": self._environment(values),
            "texts": {name: self._fill_file(source, values) for name, source in inputs.templates.items()},
            "executable": [n for n, s in inputs.templates.items() if os.access(locate(s), os.X_OK)],
            "copies": {name: str(locate(source)) for name, source in inputs.copies.items()},
            "links": {name: str(locate(source)) for name, source in inputs.links.items()},
            "stdin": inputs.stdin,
            "perturb": perturb,
            "timeout": self._table.timeout,
            "outputs": inputs.outputs,
            "error_patterns": self._table.error_patterns,
            "digests": self._watched(inputs, values),
            # The model itself may write through a link, as to a shared log.
            "tolerated": [str(path) for path in map(locate, inputs.links.values()) if not is_program(path)],
        }

    def _build_command(self, values: dict[str, Any]) -> tuple[str, ...]:
        return tuple(self._fill(argument, values) for argument in self._table.build or ())

    def _files_named(self, values: dict[str, Any]) -> str:
        """All that can lead a run to one build and not another."""
        table = self._table
        sources = [source for files in (table.copies, table.links) for source in _sources(files)]
        texts = [self._fill(text, values) for text in (*table.command, *sources, *table.environment.values())]
        patterns = [self._fill(source, values) for source in _sources(table.templates)]
        templates = [s for p in patterns for s in (self._globs.matches(p) if self._globs.is_glob(p) else [p])]
        return repr([*texts, *(self._fill_file(source, values) for source in templates)])

    def build(self, plans: Sequence[RunPlan], logs: Path) -> None:
        if not self._table.build:
            return
        alike = {"seed": 1, "run": 1, "member": 1}
        values = [self.values(plan, 1, Path()) | alike for plan in plans]
        commands = [self._build_command(own) for own in values]
        uses = {name for argument in self._table.build for name in self._texts[argument].uses}
        if by_run := uses & {*alike, "run_dir", *plans[0].space.names, *self._of_ensemble(plans[0])}:
            cause = f"model.build uses {listing(sorted(by_run))}, but one build serves all runs"
            raise self.study.error(cause, "Build in a script that model.command runs.")
        overwriting = self.study.error(
            "the variants are built in different ways, but would all run the last build",
            "Put {{ variant }} in the program's path, in build and command.",
        )
        if len(set(commands)) > 1:
            named = list(map(self._files_named, values))
            if len(set(zip(named, commands, strict=True))) > len(set(named)):
                raise overwriting
        made, files = set(), []
        for plan, own, command in zip(plans, values, commands, strict=True):
            environment = self._environment(own)
            if (way := (command, *environment.values())) not in made:
                run_build(
                    command, self.study.home, environment, logs / f"{plan.variant}.build.log".lstrip(".")
                )
                made.add(way)
                self._model_files = ModelFiles(self.study)
                self._files.clear()
                self._globs.forget()
            files.append(self.digests(plan, logs, named_only=True))
        if len(set(commands)) > 1 and files != [self.digests(plan, logs, named_only=True) for plan in plans]:
            raise overwriting

    def check(self, plans: Sequence[RunPlan]) -> None:
        perturbed: set[str] = set()
        for plan in plans:
            values = self.values(plan, 1, Path())
            inputs = self._inputs(values)
            inputs.check()
            self._fields(plan, 1, values)
            self._build_command(values)
            perturbed |= set(inputs.perturbed.values())
        used = {name for text in (*self._texts.values(), *self._files.values()) for name in text.uses}
        used |= {name for name, table in self.study.tables.parameters.items() if used & set(table.settings)}
        rules = self.study.space.rules
        used |= rules.sources(used) | set(rules.derived)
        self.used = used
        unused = [name for name in plans[0].columns if name != "study" and name not in used]
        every = plan_runs(self.study) if self.study.tables.ensemble else plans
        wasted = [name for name in unused if len({v for plan in every for v in plan.columns[name]}) > 1]
        if ensemble := self.study.tables.ensemble:
            self._check_ensemble(ensemble, perturbed, used, wasted)
            self.model |= {key: value for key, value in self._of_ensemble(plans[0]).items() if key in used}
        elif wasted:
            log.warning(f"Neither the command nor a template uses {listing(wasted)}.")

    @property
    def perturbs(self) -> bool:
        return "file" in self.model or bool(self.used & {"seed", "member", "run"})

    def _check_ensemble(
        self, ensemble: EnsembleTable, files: set[str], used: set[str], wasted: list[str]
    ) -> None:
        if wasted and "variant" not in used:  # the comparison would pass without having tested anything
            cause = f"the variants differ in {listing(wasted)}, but the model is never told"
            raise self.study.error(cause, f"Use {{{{ {wasted[0]} }}}} in the command or a template.")
        for key in {"amplitude", "records"} & ensemble.model_fields_set - used:
            if key == "records" or not files:
                log.warning(f"The model is never told ensemble.{key}: give it {{{{ {key} }}}}.")
        if not self.perturbs:
            log.warning("Nothing perturbs the members: set ensemble.file, or give the model {{ seed }}.")
        for source in files:
            from seatrial.study.worker.perturbation import Perturbation

            Perturbation(self.study.locate(source), tuple(ensemble.variables), ensemble.amplitude).check()

    def digests(self, plan: RunPlan, out: Path, *, named_only: bool = False) -> dict[str, str]:
        self._globs.leave_out(out)
        matched: dict[str, str] = {}  # so that a file that comes or goes is a change too
        copied: set[str] = set()
        files: dict[str, Path] = {}
        for run in self._runs_that_may_differ_in_files(plan):
            inputs = self._inputs(values := self.values(plan, run, out))
            inputs.check()
            copied.update(inputs.copied_sources())
            matched |= inputs.match_digests()
            files |= self._model_files.named(inputs) if named_only else self._files_used(inputs, values)
        for source in copied:
            if out.resolve().is_relative_to(self.study.locate(source).resolve()):
                raise self.study.error(f"{source} holds the output folder, so it cannot be copied into it")
        return {name: self._model_files.digest(files[name]) for name in sorted(files)} | matched

    def _files_used(self, inputs: InputFiles, values: dict[str, Any]) -> dict[str, Path]:
        files, environment = self._model_files, self._environment(values)
        return files.named(inputs) | files.started(inputs, environment, lambda s: self._fill_file(s, values))

    def _watched(self, inputs: InputFiles, values: dict[str, Any]) -> dict[str, str]:
        """What must not change under a run. A template cannot, as its text is in the order."""
        files, templates = self._files_used(inputs, values), set(inputs.templates.values())
        return {
            str(path): self._model_files.digest(path) for name, path in files.items() if name not in templates
        }

    def _runs_that_may_differ_in_files(self, plan: RunPlan) -> list[int]:
        """One run for each combination of choices and integers. Real numbers name no file."""
        used = {name for text in self._texts.values() for name in text.uses}
        if used & {"run", "member"}:
            return list(range(1, plan.runs + 1))
        reals = {parameter.name for parameter in plan.space if parameter.kind == "real"}
        columns = [column for name, column in plan.columns.items() if name not in reals]
        return list({row: run for run, row in enumerate(zip(*columns, strict=True), 1)}.values())
