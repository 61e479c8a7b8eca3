import struct
import zlib

import numpy as np
import pandas as pd
import pytest
from location_support import encoded, noise
from PIL import Image, ImageDraw
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from support import real

from stayrank.errors import InputError, SettingsError
from stayrank.folds import deal_folds
from stayrank.imagery import TileClassifier
from stayrank.imagery.images import BadImage, open_image, refuse_plain
from stayrank.imagery.svm import MultiViewSvm
from stayrank.imagery.texture import colour_and_texture
from stayrank.imagery.training import MAX_TAGGED_A_CLASS, LabelledViews, choose_examples


@pytest.fixture(scope="module")
def pictures(tmp_path_factory):
    """Paths of ten grey pictures and twenty colourful ones, and their labels."""
    folder, labels = tmp_path_factory.mktemp("pictures"), ["grey"] * 10 + ["colour"] * 20
    for seed, label in enumerate(labels):
        noise(seed).convert("L" if label == "grey" else "RGB").save(folder / f"{seed}.png")
    return [folder / f"{seed}.png" for seed in range(30)], labels


def test_real_beaches_and_downtowns_are_learned_from_121_labels():
    kinds = sorted(real("tiles/ucmerced").iterdir())
    sizes = {"beach": 50, "buildings": 50}
    tiles = np.array([t for k in kinds for t in sorted(k.iterdir())[: sizes.get(k.name, 13)]])
    names = np.array([tile.parent.name for tile in tiles])
    train, test = np.split(np.random.default_rng(1).permutation(len(tiles)), [121])
    for name, least in (("beach", 0.96), ("buildings", 0.82)):
        classifier = TileClassifier().fit(tiles[train], names[train] == name)
        assert classifier.score(tiles[test], names[test] == name) >= least


def test_the_vision_extra_adds_an_embedding_that_tells_pictures_apart(pictures):
    for name in ("torch", "transformers"):
        pytest.importorskip(name, reason='it needs `pip install "stayrank[vision]"`')
    paths, labels = pictures
    classifier = TileClassifier("vision").fit(paths[5:15], labels[5:15])
    assert classifier.predict([paths[0], paths[-1]]).tolist() == ["grey", "colour"]
    texture, vision = (c.describe([paths[0], paths[1]]) for c in (TileClassifier(), classifier))
    embedding, rest = np.split(vision[:, 0], [2 * 384], axis=1)  # class token and mean patch
    np.testing.assert_array_equal(rest, texture[:, 0])
    assert np.isfinite(embedding).all() and not np.allclose(*embedding)


def test_it_works_inside_scikit_learn(pictures):
    assert clone(TileClassifier(C=3)).get_params()["C"] == 3
    assert cross_val_score(TileClassifier(), *pictures, cv=2).tolist() == [1, 1]


def test_bad_images_are_named_and_get_the_usual_shares(pictures, tmp_path):
    paths, labels = pictures
    (tmp_path / "cut.png").write_bytes(paths[0].read_bytes()[:300])
    with pytest.warns(UserWarning, match=r"cut.png \(corrupt"):
        classifier = TileClassifier().fit([*paths, tmp_path / "cut.png"], [*labels, "grey"])
    with pytest.warns(UserWarning, match=r"gone.png \(missing"):
        chances = classifier.predict_proba([tmp_path / "gone.png", paths[0]])
    assert chances[0] == pytest.approx([2 / 3, 1 / 3])
    assert chances[1, 1] > 0.9


def test_a_place_is_classified_from_the_zoom_levels_that_it_has(pictures):
    paths, labels = pictures
    classifier = TileClassifier().fit(pd.DataFrame({15: paths, 16: paths}), labels)
    assert classifier.predict([[paths[0], None], [None, paths[-1]]]).tolist() == ["grey", "colour"]
    with pytest.raises(InputError, match="2 images a place"):
        classifier.predict(paths)


def test_one_class_and_unknown_features_are_refused(pictures):
    with pytest.raises(InputError, match="two classes"):
        TileClassifier().fit(pictures[0][:5], [True] * 5)
    with pytest.raises(SettingsError, match="'texture' or 'vision'"):
        TileClassifier("colour").fit(*pictures)


@pytest.mark.parametrize("mode", ["P", "RGBA", "LA", "CMYK", "I;16", "large"])
def test_every_mode_gives_the_same_picture(mode):
    grey = noise(0).convert("L")
    if mode == "I;16":
        image = Image.fromarray(np.asarray(grey).astype(np.uint16) * 257)
    else:
        image = noise(0, 1024).convert("L") if mode == "large" else grey.convert(mode)
    opened = open_image(encoded(image, "TIFF" if mode == "CMYK" else "PNG"))
    assert np.abs(np.asarray(opened, int) - np.asarray(grey)[..., None]).mean() < 5


def claiming(side):
    """A small PNG whose header claims a huge size."""
    data = encoded(noise(0))
    header = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    return data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]


def notice():
    image = Image.new("RGB", (256, 256), (204, 204, 204))
    ImageDraw.Draw(image).text((40, 120), "Map data not yet available", "white", font_size=14)
    return encoded(image, "JPEG")


@pytest.mark.parametrize(
    ("data", "problem"),
    [
        (b"", "not an image"),
        (b"<html>Quota exceeded</html>", "not an image"),
        (encoded(noise(0), "JPEG")[:900], "corrupt"),
        (claiming(6_000), "over 25,000,000 pixels"),
        (claiming(60_000), "over 25,000,000 pixels"),
        (encoded(Image.new("RGBA", (256, 256), (9, 99, 9, 0))), "blank"),
        (encoded(Image.new("RGB", (1, 1), "white")), "blank"),
        (notice(), "placeholder"),
    ],
    ids=range(8),
)
def test_unusable_images_say_why(data, problem):
    with pytest.raises(BadImage, match=problem):
        refuse_plain(open_image(data), allow_sea=True)


def test_features_hardly_depend_on_where_north_is():
    image = noise(3)
    first, turned, other = map(colour_and_texture, (image, image.rotate(90), noise(4)))
    assert np.linalg.norm(first - turned) < 0.01 * np.linalg.norm(first - other)


def blobs(count, gap, seed=0):
    rng = np.random.default_rng(seed)
    labels = np.arange(count) % 5 == 0
    return rng.normal(gap * labels[:, None, None], 1, (count, 2, 5)), labels


def test_probabilities_are_calibrated_even_after_oversampling():
    views, labels = blobs(1_000, 0.7)
    kept = labels | (np.arange(1_000) % 4 == 0)
    weights = np.where(labels, 1.0, 4.0)[kept]
    machine = MultiViewSvm().fit(views[kept], labels[kept], np.arange(kept.sum()), weights)
    views, labels = blobs(5_000, 0.7, seed=1)
    chances = machine.probabilities(views)[:, 1]
    bins = pd.DataFrame({"said": chances, "true": labels}).groupby(pd.qcut(chances, 5)).mean()
    assert (bins["said"] - bins["true"]).abs().max() < 0.06


def test_folds_keep_a_hotel_whole_and_spread_a_rare_class():
    groups, labels = np.arange(200) // 4, np.arange(200) < 20
    folds = pd.Series(deal_folds(labels, groups))
    assert folds.groupby(groups).nunique().max() == 1
    assert folds[labels].nunique() == 5


def test_only_a_classifier_that_beats_chance_is_used():
    def used(views, labels, blocks):
        scores = LabelledViews(views, labels, blocks, np.ones(len(labels))).validate()
        return scores.set_index("classifier")["used"].to_dict()

    assert used(*blobs(120, 1.5), np.arange(120)) == {"svm": True, "tree": False}
    assert used(blobs(120, 0)[0], np.ones(120, bool), np.arange(120)) == {"svm": False}
    # Copies of one place would be recognised perfectly if they were split between folds.
    views, labels = (part.repeat(3, axis=0) for part in blobs(60, 0))
    assert used(views, labels, np.arange(180) // 3) == {"svm": False, "tree": False}


def test_votes_are_all_trained_on_and_tags_top_them_up():
    rng = np.random.default_rng(0)
    hotels = pd.DataFrame(rng.uniform(0, 9, (2_000, 2)), columns=["longitude", "latitude"])
    hotels["value"] = (hotels.index % 50 == 0).astype(float)
    hotels["source"] = np.where(hotels.index < 100, "votes", "osm")
    chosen = choose_examples(hotels)
    assert set(range(100)) <= set(chosen.index)
    assert chosen["value"].value_counts().to_dict() == {0: MAX_TAGGED_A_CLASS, 1: 40}
    assert np.average(chosen["value"], weights=chosen["weight"]) == pytest.approx(0.02)
    assert choose_examples(hotels[::-1]).index.tolist() == chosen.index.tolist()
