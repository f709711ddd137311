"""Veros's acc_basic channel, with settings from the command line and a time mean or snapshots as its output.

It runs in Veros's own environment, and knows nothing of seatrial.
"""

import argparse

import numpy as np
from veros import veros_routine
from veros.setups.acc_basic import ACCBasicSetup
from veros.state import VerosState

DAY = 86400.0
STEP = DAY / 2  # acc_basic's dt_tracer

parser = argparse.ArgumentParser(description=__doc__)
length = parser.add_mutually_exclusive_group(required=True)
length.add_argument("--days", type=float, help="run this long, and write one time mean")
length.add_argument("--steps", type=int, help="run this many steps, and write a snapshot after each")
parser.add_argument("--seed", type=int, help="perturb the first temperature")
parser.add_argument("--amplitude", type=float, default=1e-14, help="the relative size of that perturbation")
parser.add_argument("settings", nargs="*", metavar="SETTING=VALUE")
options = parser.parse_args()


class Channel(ACCBasicSetup):
    @veros_routine
    def set_initial_conditions(self, state: VerosState) -> None:
        super().set_initial_conditions(state)
        if options.seed is not None:
            temp = state.variables.temp
            rng = np.random.default_rng(options.seed)
            x = rng.uniform(-options.amplitude, options.amplitude, temp.shape[:-1])
            state.variables.temp = temp + temp * x[..., None]  # the last axis holds the time levels

    @veros_routine
    def set_diagnostics(self, state: VerosState) -> None:
        if options.steps is not None:
            state.diagnostics["snapshot"].output_frequency = STEP
            return
        averages = state.diagnostics["averages"]
        averages.output_variables = ("temp", "u", "v", "psi")
        averages.sampling_frequency = state.settings.dt_tracer
        averages.output_frequency = options.days * DAY


settings = {name: float(value) for name, value in (setting.split("=") for setting in options.settings)}
runlen = options.days * DAY if options.steps is None else options.steps * STEP
fixed = {"identifier": "acc", "runlen": runlen, "restart_output_filename": None}
model = Channel(override=fixed | settings)
model.setup()
model.run(show_progress_bar=False)
