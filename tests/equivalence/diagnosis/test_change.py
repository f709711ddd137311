import pytest
from scipy import special

from seatrial.equivalence.diagnosis.change import half_digamma


@pytest.mark.parametrize("freedom", [1, 2, 3, 4, 29, 998, 999])
def test_the_finite_sum_is_scipys_digamma(freedom):
    assert half_digamma(freedom) == pytest.approx(special.digamma(freedom / 2), rel=1e-13)
