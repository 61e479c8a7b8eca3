"""The chance that each offer of a list is booked, with position and leaving counted."""

import numpy as np

from stayrank.errors import ModelError
from stayrank.model.city import CityModel


def _noticed(model: CityModel, utility: np.ndarray, positions: np.ndarray) -> np.ndarray:
    if model.tastes.attention is None:
        raise ModelError("Only searches show what a list brings.", "Add [sources.searches].")
    return utility + model.tastes.attention(positions)


def list_pull(model: CityModel, utility: np.ndarray, positions: np.ndarray) -> float:
    """Give log Σ exp(utility + attention), which says how strongly a list keeps its traveller."""
    return float(np.logaddexp.reduce(_noticed(model, utility, positions)))


def offer_chances(
    model: CityModel,
    utility: np.ndarray,
    positions: np.ndarray,
    usual_pull: float,
    slope: float | None = None,
) -> np.ndarray:
    """Give each offer's chance of being booked, or under a log of clicks of being clicked.

    They sum to less than one, and the rest is the chance that the traveller leaves.

    Args:
        usual_pull: The `list_pull` of the list that the site shows this traveller now.
        slope: In place of the model's `Leaving.slope`, to carry its error through.

    Raises:
        ModelError: The log had no searches without a click.
    """
    noticed, leaving = _noticed(model, utility, positions), model.tastes.leaving
    if leaving is None:
        raise ModelError(
            "The log cannot tell how many travellers leave.", "Log searches without a click too."
        )
    pull = np.logaddexp.reduce(noticed)
    return np.exp(noticed - pull) * leaving.chance(model.city, pull - usual_pull, slope)
