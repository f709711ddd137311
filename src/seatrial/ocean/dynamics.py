"""The reduced-gravity shallow-water equations with a temperature tracer.

    dh/dt = -div(h u)
    du/dt = -(f + curl u) k x u - grad(g' h + |u|^2 / 2) + tau / (rho h) - r u + nu lap(u)
    dT/dt = -u . grad(T) + kappa lap(T) + (T_air - T) / t_air

Time stepping is the generalised forward-backward scheme of the ROMS family of models: fluxes come
from the state extrapolated to the half step, and the pressure gradient includes the new thickness.
"""

from __future__ import annotations

from typing import NamedTuple

from seatrial.ocean.basin import CELLS, COLUMNS, SPACING, Array, Basin
from seatrial.runtime.jit import kernel

STEPS_PER_DAY = 12
STEP = 86400 / STEPS_PER_DAY  # s
AIR_SEA_RATE = 1 / (120 * 86400)  # 1/s
RUNAWAY_SPEED = 50.0  # m/s; by then the next few steps overflow
THICKNESS, EASTWARD, NORTHWARD, TEMPERATURE = range(4)

# Constant bounds and strides let the compiler vectorise the loops.
_ROW = COLUMNS
_FIRST, _LAST = _ROW + 1, CELLS - _ROW
_PER_METRE = 1 / SPACING


class Coefficients(NamedTuple):
    viscosity: float
    drag: float
    kinematic_stress: float  # wind stress over density
    reduced_gravity: float
    diffusivity: float
    reordered: bool


@kernel
def _extrapolate(now: Array, old: Array, older: Array, half: Array) -> None:
    for i in range(CELLS):
        half[i] = 1.781105 * now[i] - 1.06221 * old[i] + 0.281105 * older[i]


@kernel
def _step_thickness(now: Array, half: Array, new: Array, reordered: bool) -> None:
    h, u, v = half[THICKNESS], half[EASTWARD], half[NORTHWARD]
    before = now[THICKNESS]
    for i in range(_FIRST, _LAST):
        west, east = u[i] * (h[i] + h[i - 1]), u[i + 1] * (h[i] + h[i + 1])
        south, north = v[i] * (h[i] + h[i - _ROW]), v[i + _ROW] * (h[i] + h[i + _ROW])
        outflow = (east + north) - (west + south) if reordered else (east - west) + (north - south)
        new[i] = before[i] - (0.5 * STEP * _PER_METRE) * outflow


@kernel
def _bernoulli(new: Array, now: Array, old: Array, older: Array, gravity: float, out: Array) -> None:
    for i in range(CELLS):
        out[i] = gravity * (0.614 * new[i] + 0.285 * now[i] + 0.088 * old[i] + 0.013 * older[i])


@kernel
def _add_kinetic_energy(u: Array, v: Array, out: Array) -> None:
    for i in range(_FIRST, _LAST):
        out[i] += 0.25 * (u[i] * u[i] + u[i + 1] * u[i + 1] + v[i] * v[i] + v[i + _ROW] * v[i + _ROW])


@kernel
def _absolute_vorticity(u: Array, v: Array, coriolis: Array, out: Array) -> None:
    for i in range(_FIRST, CELLS):
        out[i] = coriolis[i] + _PER_METRE * (v[i] - v[i - 1] - u[i] + u[i - _ROW])


@kernel
def _step_velocity(
    now: Array, half: Array, new: Array, head: Array, spin: Array, basin: Basin, physics: Coefficients
) -> None:
    h, u, v = half[THICKNESS], half[EASTWARD], half[NORTHWARD]
    mixing = physics.viscosity * _PER_METRE**2
    damping = physics.drag + 4 * mixing
    stress = 2 * physics.kinematic_stress
    before, after, is_open, wind = now[EASTWARD], new[EASTWARD], basin.open_west, basin.wind_pattern
    for i in range(_FIRST, _LAST):
        turning = spin[i] * (v[i] + v[i - 1]) + spin[i + _ROW] * (v[i + _ROW] + v[i + _ROW - 1])
        around = before[i - 1] + before[i + 1] + before[i - _ROW] + before[i + _ROW]
        force = 0.25 * turning - _PER_METRE * (head[i] - head[i - 1]) + stress * wind[i] / (h[i] + h[i - 1])
        after[i] = is_open[i] * (before[i] + STEP * (force + mixing * around - damping * before[i]))
    before, after, is_open = now[NORTHWARD], new[NORTHWARD], basin.open_south
    for i in range(_FIRST, _LAST):
        turning = spin[i] * (u[i] + u[i - _ROW]) + spin[i + 1] * (u[i + 1] + u[i + 1 - _ROW])
        around = before[i - 1] + before[i + 1] + before[i - _ROW] + before[i + _ROW]
        force = -0.25 * turning - _PER_METRE * (head[i] - head[i - _ROW])
        after[i] = is_open[i] * (before[i] + STEP * (force + mixing * around - damping * before[i]))


@kernel
def _step_temperature(now: Array, half: Array, new: Array, basin: Basin, diffusivity: float) -> None:
    """Upwind advection. Each face pulls a cell towards its neighbour, and a coast does not."""
    t, u, v = now[TEMPERATURE], half[EASTWARD], half[NORTHWARD]
    open_west, open_south, air = basin.open_west, basin.open_south, basin.air_temperature
    mixing = diffusivity * _PER_METRE
    for i in range(_FIRST, _LAST):
        west = (max(u[i], 0.0) + mixing * open_west[i]) * (t[i - 1] - t[i])
        east = (max(-u[i + 1], 0.0) + mixing * open_west[i + 1]) * (t[i + 1] - t[i])
        south = (max(v[i], 0.0) + mixing * open_south[i]) * (t[i - _ROW] - t[i])
        north = (max(-v[i + _ROW], 0.0) + mixing * open_south[i + _ROW]) * (t[i + _ROW] - t[i])
        new[i] = t[i] + STEP * (_PER_METRE * (west + east + south + north) + AIR_SEA_RATE * (air[i] - t[i]))


@kernel
def integrate(
    levels: Array, work: Array, basin: Basin, physics: Coefficients, days: int, records: Array
) -> int:
    """Add each day's last state to its record, for ``days`` days a record.

    ``levels`` is (4, variable, cell): three time levels and the one being computed, used in turn.
    ``work`` is (5, cell). Returns the day of a blow-up, or 0.
    """
    half, head, spin = work, work[3], work[4]
    step = 0
    for day in range(days * len(records)):
        for _ in range(STEPS_PER_DAY):
            older, old = levels[step % 4], levels[(step + 1) % 4]
            now, new = levels[(step + 2) % 4], levels[(step + 3) % 4]
            for variable in range(TEMPERATURE):
                _extrapolate(now[variable], old[variable], older[variable], half[variable])
            _step_thickness(now, half, new[THICKNESS], physics.reordered)
            _bernoulli(
                new[THICKNESS],
                now[THICKNESS],
                old[THICKNESS],
                older[THICKNESS],
                physics.reduced_gravity,
                head,
            )
            _add_kinetic_energy(half[EASTWARD], half[NORTHWARD], head)
            _absolute_vorticity(half[EASTWARD], half[NORTHWARD], basin.coriolis, spin)
            _step_velocity(now, half, new, head, spin, basin, physics)
            _step_temperature(now, half, new[TEMPERATURE], basin, physics.diffusivity)
            step += 1
        state, record = levels[(step + 2) % 4], records[day // days]
        for i in range(CELLS):
            if not abs(state[EASTWARD, i]) + abs(state[NORTHWARD, i]) < RUNAWAY_SPEED:
                return day + 1
        for variable in range(4):
            for i in range(CELLS):
                record[variable, i] += state[variable, i]
    return 0
