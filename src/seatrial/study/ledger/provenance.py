"""How a study folder's runs came about, as a baseline keeps it."""

from __future__ import annotations

import hashlib
import json
import platform
import shutil
import subprocess
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from seatrial import __version__
from seatrial.runtime.output import replace_file
from seatrial.study.ledger.folder import StudyFolder, is_study_folder
from seatrial.study.ledger.journal import Ledger
from seatrial.study.spec.seeds import Identity

if TYPE_CHECKING:
    from seatrial.fields.provenance import Provenance

_FILE = "provenance.json"
_OF_PERTURBATION = ("variables", "amplitude")


def source_state(home: Path) -> str:
    """The commit of the repository around a study, with a digest of any edits. Empty outside of one."""
    if not shutil.which("git"):
        return ""

    def git(*arguments: str) -> bytes:
        command = ["git", "--no-optional-locks", "-C", str(home), *arguments]
        done = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL)
        return b"" if done.returncode else done.stdout

    commit = git("rev-parse", "HEAD").decode().strip()
    edits = commit and git("diff", "--no-ext-diff", "--no-textconv", "HEAD")
    return commit[:12] + (f" with edits {hashlib.sha256(edits).hexdigest()[:8]}" if edits else "")


def current_facts(home: Path) -> dict[str, str]:
    facts = {
        "date": f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
        "platform": platform.platform(),
        "commit": source_state(home),
        "seatrial": __version__,
    }
    return {name: fact for name, fact in facts.items() if fact}


def record_provenance(ledger: Ledger, variant: str, facts: Mapping[str, str]) -> None:
    replace_file(ledger.files / _FILE, json.dumps({"variant": variant, "facts": facts}).encode())


def perturbation_of(model: Mapping[str, Any]) -> dict[str, Any]:
    return {key: model[key] for key in _OF_PERTURBATION if key in model}


def _recorded(folder: Path) -> dict[str, Any]:
    """A folder without the record is known for a variant by the folder around it."""
    if (path := Ledger(folder).files / _FILE).exists():
        return json.loads(path.read_bytes())
    around, name = folder.resolve().parent, folder.resolve().name
    is_variant = is_study_folder(around) and name in Ledger(around).manifest().variants
    return {"variant": name if is_variant else "", "facts": {}}


def read_provenance(study: StudyFolder) -> Provenance | None:
    """None unless the runs are members of an ensemble."""
    from seatrial.fields.provenance import MIXED, Provenance

    manifest = study.manifest
    if [design["method"] for design in manifest.designs] != ["ensemble"]:
        return None
    design, recorded = manifest.designs[0], _recorded(study.path)
    members = {run.folder.name: Identity.of(design, recorded["variant"], run.number) for run in study.runs}
    return Provenance(
        seed=design["seed"],
        variant=Identity.of(design, recorded["variant"], 1).variant,
        numbers={name: member.number for name, member in members.items()},
        highest=max(member.number for member in members.values()),
        perturbation=perturbation_of(manifest.model),
        parameters=design["parameters"],
        model={key: value for key, value in manifest.model.items() if key not in _OF_PERTURBATION},
        files=manifest.files,
        facts=recorded["facts"] | ({MIXED: study.mixture} if study.mixture else {}),
    )
