"""Veros's acc_basic channel, with settings from the command line and one time mean as its output.

It runs in Veros's own environment, and knows nothing of seatrial.
"""

import argparse

import numpy as np
from veros import veros_routine
from veros.setups.acc_basic import ACCBasicSetup
from veros.state import VerosState

DAY = 86400.0

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--days", type=float, required=True)
parser.add_argument("--seed", type=int, help="perturb the first temperature by round-off")
parser.add_argument("settings", nargs="*", metavar="SETTING=VALUE")
options = parser.parse_args()


class Channel(ACCBasicSetup):
    @veros_routine
    def set_initial_conditions(self, state: VerosState) -> None:
        super().set_initial_conditions(state)
        if options.seed is not None:
            temp = state.variables.temp
            x = np.random.default_rng(options.seed).uniform(-1e-14, 1e-14, temp.shape[:-1])
            state.variables.temp = temp + temp * x[..., None]  # the last axis holds the time levels

    @veros_routine
    def set_diagnostics(self, state: VerosState) -> None:
        averages = state.diagnostics["averages"]
        averages.output_variables = ("temp", "u", "v", "psi")
        averages.sampling_frequency = state.settings.dt_tracer
        averages.output_frequency = options.days * DAY


settings = {name: float(value) for name, value in (setting.split("=") for setting in options.settings)}
fixed = {"identifier": "acc", "runlen": options.days * DAY, "restart_output_filename": None}
model = Channel(override=fixed | settings)
model.setup()
model.run(show_progress_bar=False)
