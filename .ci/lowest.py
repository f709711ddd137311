"""Print pip constraints that hold each dependency in pyproject.toml at the lowest version that it allows."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
extras = [listed for name, listed in project["optional-dependencies"].items() if name not in ("test", "dev")]
for requirements in (project["dependencies"], *extras):
    for requirement in requirements:
        bound = re.match(r"([\w.-]+).*?[>=]=\s*([\w.]+)", requirement)
        if bound is None:
            raise SystemExit(f"{requirement} has no lower bound to test")
        print(f"{bound[1]}=={bound[2]}")
