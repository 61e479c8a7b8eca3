"""Simulated answers to the twice-learning paper's questionnaire."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd

from stayrank.simulate.world import World
from stayrank.surveys.codebook import IMPORTANCE, PAPER, VALUES

_LOW, _HIGH = IMPORTANCE[:2], IMPORTANCE[3:]
# The paper's Table 4: the answers that each rule admits, and its motive.
RULES: list[tuple[dict[str, list[str]], str]] = [
    (
        {
            "Age": ["35–44"],
            "Life-cycle stage": ["Married, with children"],
            "Occupation": ["White-collar worker"],
            "Being well-respected": IMPORTANCE[:3],
        },
        "physical",
    ),
    (
        {
            "Age": ["25–34"],
            "Life-cycle stage": ["Married, with no children"],
            "Education": ["University", "Postgraduate"],
            "Security": IMPORTANCE[2:],
        },
        "physical",
    ),
    (
        {
            "Gender": ["Female"],
            "Education": ["High school or below"],
            "Excitement": _LOW,
            "Convenience": _HIGH,
        },
        "physical",
    ),
    (
        {
            "Life-cycle stage": ["Single"],
            "Education": ["University"],
            "Self-determination": _HIGH,
            "Self-fulfilment": IMPORTANCE[4:],
            "Security": _HIGH,
        },
        "cultural",
    ),
    (
        {
            "Age": ["18–24"],
            "Occupation": ["Student"],
            "Self-fulfilment": _HIGH,
            "Fun and enjoyment in life": IMPORTANCE[:3],
        },
        "cultural",
    ),
    (
        {
            "Gender": ["Male"],
            "Income": ["10001 or above"],
            "Excitement": _LOW,
            "Self-fulfilment": _HIGH,
        },
        "cultural",
    ),
]


def simulate_survey(respondents: int = 121, noise: float = 0.1, seed: int = 0) -> pd.DataFrame:
    """Respondents who each meet one of the six rules and answer its other questions at random.

    `noise` is the share who state the other motive. A fifth as many answers are left blank.
    """
    rng = np.random.default_rng(seed)
    groups = rng.integers(len(RULES), size=respondents)
    answers = {
        name: [rng.choice(RULES[group][0].get(name, entry.answers)) for group in groups]
        for name, entry in PAPER.items()
    }
    frame = pd.DataFrame(answers, dtype="str")
    cultural = np.array([motive == "cultural" for _, motive in RULES])[groups]
    stated = np.where(cultural ^ (rng.random(respondents) < noise), "cultural", "physical")
    return frame.mask(rng.random(frame.shape) < noise / 5).assign(Motive=stated)


@contextmanager
def provide(world: World, folder: Path) -> Iterator[tuple[str, str]]:
    survey = simulate_survey()
    points = {word: point for point, word in enumerate(IMPORTANCE, start=1)}
    survey = survey.assign(**{name: survey[name].map(points).astype("Int64") for name in VALUES})
    survey.set_axis(survey.index + 1).to_csv(folder / "survey.csv", index_label="Respondent")
    settings = (
        '[sources.surveys]\npath = "survey.csv"\ntarget = "Motive"\nquestionnaire = "paper"\n'
    )
    yield settings, settings
