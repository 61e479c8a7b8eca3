"""Simulated travellers, who do not choose as the model of searches assumes.

Each scans a list from the top and tires. They open an offer whose tile beats their bar, learn the
rest of its quality on its page, and book the best that they opened if it beats going elsewhere.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from stayrank.simulate.site import PRICE_WEIGHT, Site
from stayrank.simulate.world import BUSINESS_GAP, BUSINESS_PRICE_GAP, PURPOSES

OFFER_WEIGHTS = {"breakfast": 0.3, "free_cancellation": 0.48, "distance_km": -0.2}
FAMILY_SHARE = 0.3  # of leisure travellers
FAMILY_BEACH = 0.5  # what a beach adds for a party with children
PRICE_SPREAD = 0.4  # standard deviation of the logarithm of price sensitivity
PATIENCE = 11.0  # tiles that the mean traveller reads
PAGE_EFFORT = 2.0  # opening a page tires as much as this many tiles
BAR, ELSEWHERE = 1.7, 3.4  # mean utilities that a tile and a booking must beat


@dataclass(frozen=True)
class Travellers:
    """One city's travellers of one day. Arrays are (travellers, 1) or (travellers, hotels).

    Attributes:
        stated: A row each, with what their searches say of them.
        distance: Kilometres from each hotel to the neighbourhood that they want.
        tile_taste: Their own liking for each hotel's tile, beyond the mean traveller's.
        page_taste: The same for its page.
    """

    stated: pd.DataFrame
    price_weight: np.ndarray
    distance: np.ndarray
    tile_taste: np.ndarray
    page_taste: np.ndarray
    bar: np.ndarray
    elsewhere: np.ndarray


def stated_tastes(
    site: Site, hotels: pd.DataFrame, stated: pd.DataFrame
) -> tuple[np.ndarray, np.ndarray]:
    """Give what follows from travellers' purposes, parties and devices.

    That is the factor on the price weight, shape (travellers, 1), and their liking for each hotel.
    """
    business = (stated[["purpose"]] == PURPOSES[0]).to_numpy() - site.business_share
    family = (stated[["children"]] > 0).to_numpy() - (1 - site.business_share) * FAMILY_SHARE
    thrift = (1 + BUSINESS_PRICE_GAP * business) * np.where(
        stated[["device"]] == "mobile", 1.1, 0.9
    )
    facts = hotels[list(BUSINESS_GAP)] - hotels[list(BUSINESS_GAP)].mean()
    taste = business * (facts @ pd.Series(BUSINESS_GAP)).to_numpy()
    return thrift, taste + family * FAMILY_BEACH * facts["beach"].to_numpy()


def draw_travellers(
    site: Site, hotels: pd.DataFrame, count: int, rng: np.random.Generator
) -> Travellers:
    """Draw travellers to the city of `hotels`, each with a purpose, a thrift and a place."""
    is_business = rng.random(count) < site.business_share
    is_family = ~is_business & (rng.random(count) < FAMILY_SHARE)
    is_mobile = rng.random(count) < 0.5
    stated = pd.DataFrame(
        {
            "nights": rng.geometric(np.where(is_business, 0.6, 0.4)),
            "lead_days": rng.geometric(np.where(is_business, 0.2, 0.07)) - 1,
            "adults": np.where(rng.random(count) < np.where(is_business, 0.8, 0.15), 1, 2),
            "children": is_family * rng.integers(1, 4, count),
            "rooms": 1 + (rng.random(count) < 0.08),
            "purpose": np.where(is_business, *PURPOSES),
            "device": np.where(is_mobile, "mobile", "desktop"),
            "country": rng.choice(["US", "GB", "DE"], count, p=[0.6, 0.25, 0.15]),
        }
    )
    thrift, taste = stated_tastes(site, hotels, stated)
    thrift *= rng.lognormal(-(PRICE_SPREAD**2) / 2, PRICE_SPREAD, (count, 1))
    taste += rng.normal(0, 0.2, (count, 1)) * (hotels["stars"] - hotels["stars"].mean()).to_numpy()
    places = hotels[["east", "north"]].to_numpy()
    wanted = places[rng.integers(len(places), size=count)] + rng.normal(0, 0.4, (count, 2))
    keenness = rng.normal(0, 0.5, (count, 1))
    return Travellers(
        stated=stated,
        price_weight=PRICE_WEIGHT * thrift,
        distance=np.linalg.norm(wanted[:, None] - places, axis=2).round(2),
        tile_taste=taste + rng.normal(0, 0.8, taste.shape),
        page_taste=rng.normal(0, 0.7, taste.shape),
        bar=BAR - keenness,
        elsewhere=ELSEWHERE - keenness + rng.normal(0, 0.6, (count, 1)),
    )


def scan(
    tile: np.ndarray, whole: np.ndarray, bar: np.ndarray, outside: np.ndarray, patience: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Tell which places of some lists are clicked, and which are booked.

    Args:
        tile: Utility as judged from the list, shape (searches, places). −inf for an empty place.
        whole: Utility once the page is read.
        bar: What a tile must beat, shape (searches, 1), as are the rest.
        outside: The utility of not booking now.
        patience: Tiles that the traveller would read without opening any.
    """
    is_tempting = tile > bar
    effort = 1 + PAGE_EFFORT * is_tempting
    clicked = is_tempting & (effort.cumsum(axis=1) - effort < patience)
    opened = np.where(clicked, whole, -np.inf)
    is_best = np.arange(tile.shape[1]) == opened.argmax(axis=1, keepdims=True)
    return clicked, is_best & (opened > outside)
