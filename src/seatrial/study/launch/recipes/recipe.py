"""From a run's values to its order, whatever kind of model it is for."""

from __future__ import annotations

import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from seatrial.study.ledger.records import OUT_OF_MEMORY, OUT_OF_TIME, Order
from seatrial.study.ledger.recovery import run_stamp
from seatrial.study.spec.file import Study
from seatrial.study.spec.plan import RunPlan
from seatrial.study.spec.schema import RunTable


class Recipe(ABC):
    """How a study's runs are made. ``model`` and ``digests`` change whenever their outcomes could."""

    model: dict[str, Any]
    has_build = False

    def __init__(self, study: Study) -> None:
        self.study = study
        self.metrics = {
            name: t.model_dump(by_alias=True, exclude_none=True) for name, t in study.tables.metrics.items()
        }

    @abstractmethod
    def _fields(self, plan: RunPlan, run: int, values: dict[str, Any]) -> dict[str, Any]:
        """The order's fields that describe the model."""

    def digests(self, plan: RunPlan, out: Path) -> dict[str, str]:
        """A digest of each file that the plan's runs use, by the name that the study gives it."""
        return {}

    def build(self, plans: Sequence[RunPlan], logs: Path) -> None:  # noqa: B027
        """Make the program, where the study says how. ``logs`` is a folder."""

    @abstractmethod
    def check(self, plans: Sequence[RunPlan]) -> None:
        """Refuse what would spoil every run, before any starts."""

    def values(self, plan: RunPlan, run: int, folder: Path) -> dict[str, Any]:
        values = plan.values(run)
        for name, table in self.study.tables.parameters.items():
            values |= dict.fromkeys(table.settings, values[name])
        identity = plan.identity(run)
        return {
            "run": identity.number,
            "member": identity.number,
            "seed": identity.seed,
            "variant": plan.variant,
            "ranks": self.study.tables.run.ranks,
            "python": sys.executable,
            "study_dir": str(self.study.home),
            "run_dir": str(folder),
            **values,
        }

    def order(self, plan: RunPlan, run: int, folder: Path) -> Order:
        settings = self.study.tables.run
        fields = self._fields(plan, run, self.values(plan, run, folder))
        # Left alone, each of many runs would start a thread on every core, and the slowest meet its timeout.
        threads = str(settings.cores_per_rank or os.environ.get("OMP_NUM_THREADS", 1))
        fields["environment"] = {"OMP_NUM_THREADS": threads} | fields.get("environment", {})
        if settings.scheduler == "slurm" and settings.cores_per_rank:
            # For an srun in the model's own script: in Slurm 22.05 and 23.02 it does not inherit this.
            fields["environment"].setdefault("SRUN_CPUS_PER_TASK", str(settings.cores_per_rank))
        return Order(
            run,
            os.urandom(6).hex(),
            str(folder),
            metrics=self.metrics,
            scheduler=settings.scheduler,
            limits=self.limits(),
            stamp=run_stamp(plan.columns, plan.designs, run),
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
