"""Which methods can be trusted, judged from the stored tests. Light to import."""

import pandas as pd

MAJORITY = "majority class"
SIGNIFICANCE = 0.05


def better_than_guessing(p_values: pd.DataFrame) -> set[str]:
    """Name the methods in `motive_p_values` that beat the majority class by more than chance."""
    tests = p_values[p_values["other"] == MAJORITY]
    return {*tests["method"][(tests["difference"] < 0) & (tests["p_value"] < SIGNIFICANCE)]}
