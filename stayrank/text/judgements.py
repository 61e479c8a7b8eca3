"""What a reader of sentences finds in them, whatever their language."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Judgements:
    """Some sentences, and the judgements of aspects that they hold.

    Attributes:
        owners: Each sentence's text.
        subjectivity: Each sentence's chance of holding an opinion.
        sentence: Each judgement's sentence.
        aspect: Its place in `ASPECTS`.
        tone: Plain praise is 1, and a plain complaint −1.
    """

    owners: np.ndarray
    subjectivity: np.ndarray
    sentence: np.ndarray
    aspect: np.ndarray
    tone: np.ndarray
