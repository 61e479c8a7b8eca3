"""The ways of turning an image into numbers."""

from collections.abc import Callable
from functools import cache

import numpy as np
from PIL import Image

from stayrank.config.location import VISION_MODEL
from stayrank.errors import SettingsError
from stayrank.imagery.texture import colour_and_texture

Describer = Callable[[Image.Image], np.ndarray]
_VISION_SIDE = 168
_EMBEDDING_SPREAD = 8  # relative to that of colour and texture
_IMAGENET_MEAN, _IMAGENET_SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def describer(features: str, model: str = VISION_MODEL) -> Describer:
    """The function from a 256 × 256 RGB image to its features: `texture` or `vision`."""
    if features == "vision":
        return _embedder(model)
    if features != "texture":
        raise SettingsError(
            "Unknown features.", "Set them to 'texture' or 'vision'.", cell=features
        )
    return colour_and_texture


@cache
def _embedder(model: str) -> Describer:
    try:
        import torch
        from transformers import Dinov2Model
    except ImportError:
        raise SettingsError(
            "The vision features need torch and transformers.",
            'Install the `vision` extra, or set features = "texture".',
        ) from None
    try:
        network = Dinov2Model.from_pretrained(model, use_safetensors=True).eval()
    except (OSError, ValueError):
        remedy = "Check the connection to the model hub, or set location.vision_model to a folder."
        raise SettingsError("The vision model cannot be loaded.", remedy, model) from None

    def embed(image: Image.Image) -> np.ndarray:
        pixels = np.asarray(image.resize((_VISION_SIDE, _VISION_SIDE))) / 255
        pixels = ((pixels - _IMAGENET_MEAN) / _IMAGENET_SPREAD).transpose(2, 0, 1)
        with torch.inference_mode():
            tokens = network(torch.tensor(pixels[None], dtype=torch.float32)).last_hidden_state[0]
        embedding = np.concatenate([tokens[0].numpy(), tokens[1:].mean(0).numpy()])
        return np.concatenate([embedding / _EMBEDDING_SPREAD, colour_and_texture(image)])

    return embed
