"""Which messages tell of the same failure."""

import itertools

import pytest

from seatrial.tables.messages import group_messages

PLACES = [
    ("west basin", "east basin"),
    ("the Weddell Sea", "the Gulf of Mexico"),
    ("Amundsen", "Ross Ice Shelf"),
    ("North Atlantic", "Arctic"),
    ("north_atlantic", "weddell_sea"),
    ("labrador", "baffin"),
    ("region alpha", "region omega"),
    ("'denmark_strait' basin", "'fram' basin"),
    ("cell (12, 7)", "cell (3, 140)"),
    ("Bering Strait", "tropical pacific"),
]
SENTENCES = [
    "ERROR: CFL violation in {} at step {n}, u={x}",
    "negative layer thickness near {}",
    "ERROR: negative salinity in {} (S = {x})",
    "ERROR: negative thickness in {} (S = {x})",
    "2031-0{n}-04 12:0{n}:31 nid00{n}1 FATAL solver did not converge in {} after {n} iterations",
]


@pytest.mark.parametrize("places", PLACES)
def test_a_message_is_one_group_wherever_and_whenever_and_no_more(places):
    values = itertools.cycle(["1.5e+03", "-0.25", "NaN", "*******", "1.0D-3"])
    kinds = [
        [sentence.format(place, n=n, x=next(values)) for place in places for n in (1, 2, 3)]
        for sentence in SENTENCES
    ]
    groups = group_messages(itertools.chain(*kinds))
    assert [len({groups[message] for message in kind}) for kind in kinds] == [1] * len(kinds)
    assert len(set(groups.values())) == len(kinds)


@pytest.mark.parametrize(
    "messages",
    [
        ["[Weddell] ice too thick", "[Ross] ice too thick"],
        ["glacier Thwaites has vanished", "glacier Pine Island has vanished"],
        ["Thwaites vanished", "Totten vanished", "Denman vanished"],
        ["overflow, basin=indian, step=3", "overflow, basin=arctic, step=41"],
        ["cannot open /tmp/a8xk/forcing.nc", "cannot open /tmp/q2zz/forcing.nc"],
        ["Mon Jan 4 solver stalled", "Tue Feb 16 solver stalled"],
        ["bad pointer 0x7ffd12ab", "bad pointer 0xdeadbeef"],
        ["CFL VIOLATION IN WEST ATLANTIC", "CFL VIOLATION IN PACIFIC"],
        [f"{name} gauge ran dry" for name in ("rhine", "elbe", "seine", "loire", "thames")],
        ["the ross basin ran dry", "the amundsen basin ran dry"],
        ["Solver diverged", "solver  diverged."],
    ],
)
def test_alike(messages):
    assert len(set(group_messages(messages).values())) == 1


@pytest.mark.parametrize(
    "messages",
    [
        ["Temperature out of range", "Salinity out of range", "Velocity out of range"],
        ["NaN in temperature at step 3", "NaN in salinity at step 3"],
        ["no convergence in sea ice solver", "no convergence in barotropic solver"],
        ["floating overflow in radiation", "floating overflow in convection"],
        ["ERROR in tides", "ERROR in rivers"],
        ["ice in Weddell Sea melted", "ice in Weddell Sea froze"],
        ["ice too thick in west basin", "ice too thin in west basin"],
        ["Ice Too Thick", "Ice Too Thin"],
        ["T > 40 at step 2", "T < -2 at step 2"],
        [f"exit status {code}" for code in range(1, 8)],
        [f"model stopped with error code {code}" for code in (12, 13)],
        ["ValueError: math domain error", "OverflowError: math range error"],
        ["missing output: ocean.nc", "missing output: ice.nc"],
        [
            f"negative {x} found"
            for x in ("salinity", "thickness", "density", "pressure", "humidity", "depth")
        ],
        ["speed over limit", "speed under limit"],
        ["error_1", "error_2"],
    ],
)
def test_apart(messages):
    assert len(set(group_messages(messages).values())) == len(messages)


def test_a_group_is_named_by_what_its_messages_share():
    groups = group_messages(["CFL 1.2 > 1 in west basin, t=3e+02", "CFL 7 > 1 in east basin, t=12"])
    assert set(groups.values()) == {"CFL * > 1 in * basin, t=*"}
