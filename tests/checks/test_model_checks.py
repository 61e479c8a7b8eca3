import pytest

from stayrank.model import Tastes
from stayrank.releases.checks import compare_tastes


def tastes(slope=-2.5, error=0.05, attention=-0.5, basis="estimated", kind="choice"):
    curve = {"knots": [1], "weights": [attention], "covariance": [[0.02**2]]}
    return Tastes(
        kind=kind,
        terms=[],
        weights=[],
        price_coefficient=slope,
        covariance=[[error**2]],
        price={"is_identified": basis != "assumed", "verdict": "", "basis": basis},
        n_markets=1,
        n_hotels=1,
        attention={"basis": "random order", "verdict": "", **curve},
    )


@pytest.mark.parametrize(
    ("change", "failed"),
    [
        ({}, []),
        ({"slope": -2.0, "attention": -0.6}, []),
        ({"slope": -0.5}, ["price weight"]),
        ({"slope": -5.0}, ["price weight"]),
        ({"slope": -0.5, "error": 1.0}, []),
        ({"slope": -0.5, "basis": "set"}, []),
        ({"slope": -0.02, "kind": "logit"}, []),
        ({"basis": "assumed", "error": 0.0}, ["price weight"]),
        ({"attention": -0.1}, ["attention"]),
    ],
)
def test_only_a_jump_beyond_chance_holds_a_model(change, failed):
    checks = compare_tastes(tastes(), tastes(**change))
    assert [check.check for check in checks if not check.passed] == failed
