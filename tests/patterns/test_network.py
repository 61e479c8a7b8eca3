import numpy as np
import pandas as pd
import pytest

from stayrank.config.patterns import LogSource, PatternSettings
from stayrank.patterns import network as networks
from stayrank.patterns.log import read_log
from stayrank.patterns.network import LAYERS, classify, network_of
from stayrank.simulate.patterns import simulate_log

PAPER = PatternSettings(preset="paper")

# Ann's first two rows are one pattern. Her last three are interesting outright: by stay, by use
# and by count. The other four patterns total 10 connections, 2,000 s of stay and 1,000 s of use.
BY_HAND = """user,device,place,hour,service,stay_seconds,service_seconds,count
ann,phone,lake,9,guide,500,300,3
ann,phone,lake,9,guide,300,100,1
ann,phone,lake,9,map,200,200,1
ann,tablet,tower,14,guide,700,300,4
ann,tablet,park,17,taxi,300,100,1
ann,phone,zoo,10,map,1801,5,1
ann,phone,zoo,11,map,5,1801,1
ann,phone,zoo,12,map,5,5,11
bob,phone,lake,9,guide,1800,1800,10
"""


def log_of(tmp_path, text):
    (tmp_path / "log.csv").write_text(text)
    return read_log(LogSource(path=str(tmp_path / "log.csv"))).rows


def edges_of(network):
    def name(layer, code):
        return network.patterns[layer].cat.categories[code]

    before = dict(zip(network.layers[1:], network.layers, strict=False))
    return {
        (name(before[e.layer], e.source), name(e.layer, e.target)): (
            e.coefficient,
            round(e.value, 6),
            e.patterns,
            e.deleted,
        )
        for e in network.edges.itertuples()
    }


def test_a_network_worked_by_hand(tmp_path):
    log = log_of(tmp_path, BY_HAND)
    ann = network_of(log, "ann", LAYERS, PAPER)
    assert edges_of(ann) == {  # coefficient, value, patterns that cross it, deleted
        ("ann", "phone"): (5, 0.5, 2, False),
        ("ann", "tablet"): (5, 0.5, 2, False),
        ("phone", "lake"): (5, 0.5, 2, False),
        ("tablet", "tower"): (4, 0.4, 1, False),
        ("tablet", "park"): (1, 0.1, 1, True),
        ("lake", "9"): (1000, 0.5, 2, False),
        ("tower", "14"): (700, 0.35, 1, False),
        ("park", "17"): (300, 0.15, 1, True),
        ("9", "guide"): (400, 0.4, 1, False),
        ("9", "map"): (200, 0.2, 1, False),
        ("14", "guide"): (300, 0.3, 1, False),
        ("17", "taxi"): (100, 0.1, 1, True),
    }
    patterns = ann.patterns.astype({"hour": int}).sort_values(["hour", "service"])
    assert patterns["count"].tolist() == [4, 1, 1, 1, 11, 4, 1]
    assert patterns["stay_seconds"].tolist() == [800, 200, 1801, 5, 5, 700, 300]
    assert patterns["service_seconds"].tolist() == [400, 200, 5, 1801, 5, 300, 100]
    assert patterns["outright"].tolist() == [False, False, True, True, True, False, False]
    assert patterns["cut"].tolist() == [False] * 6 + [True]
    assert patterns["degree"].dropna().tolist() == pytest.approx(
        [
            0.5 * 4 / 5 + 0.5 * 4 / 5 + 0.5 * 800 / 1000 + 0.4,
            0.5 * 1 / 5 + 0.5 * 1 / 5 + 0.5 * 200 / 1000 + 0.2,
            0.5 * 4 / 5 + 0.4 + 0.35 + 0.3,
        ]
    )
    assert patterns["interest"].tolist() == ["high", "low", "high", "high", "high", "high", "low"]

    bob = network_of(log, "bob", LAYERS, PAPER).patterns  # at each threshold, but over none
    assert (bob["outright"].item(), bob["degree"].item()) == (False, 4)
    mined, summary = classify(log, LAYERS, PAPER)
    assert summary.to_numpy().tolist() == [["low", 2, 2], ["common", 0, 0], ["high", 6, 7]]
    assert sorted(log.loc[~mined, "stay_seconds"]) == [200, 300]


def test_the_visit_scale_by_hand(tmp_path):
    log = log_of(tmp_path, BY_HAND)  # a typical visit: 1 connection, 300 s of stay, 150 s of use
    ann = network_of(log, "ann", LAYERS, PatternSettings())
    assert edges_of(ann)["lake", "9"] == (1000, round(1000 / 300, 6), 2, False)
    park = ann.patterns.set_index("place").loc["park"]
    assert park["degree"] == pytest.approx((1 + 1 + 300 / 300 + 100 / 150) / 4)
    assert park["interest"] == "common"


@pytest.mark.parametrize(("patterns", "interest"), [(3, "high"), (4, "common"), (5, "common")])
def test_zero_durations_are_weighed_equally(tmp_path, patterns, interest):
    rows = "".join(f"ann,phone,p{n},{n},s{n},0,0,1\n" for n in range(patterns))
    log = log_of(tmp_path, BY_HAND.splitlines()[0] + "\n" + rows)
    with np.errstate(all="raise"):
        paper = network_of(log, "ann", LAYERS, PAPER).patterns
        default = network_of(log, "ann", LAYERS, PatternSettings()).patterns
    assert paper["degree"].tolist() == pytest.approx([4 / patterns] * patterns)
    assert set(paper["interest"]) == {interest}
    assert default["degree"].tolist() == [1] * patterns


def test_only_the_paper_discards_a_user_for_being_active(tmp_path):
    rows = "".join(f"busy,p{n},60\n" for n in range(50))
    log = log_of(tmp_path, f"user,place,stay_seconds\nonce,p1,60\n{rows}")
    assert classify(log, ["user", "place"], PatternSettings())[0].all()
    assert log.loc[classify(log, ["user", "place"], PAPER)[0], "user"].tolist() == ["once"]


@pytest.mark.parametrize("settings", [PAPER, PatternSettings()])
def test_adding_up_only_weak_edges_classes_rows_the_same(tmp_path, settings):
    log = log_of(tmp_path, simulate_log(1500, places=50).to_csv(index=False))
    whole = networks.build_network(log, LAYERS, settings, networks.typical_visit(log, settings))
    assert whole.patterns["cut"].any()
    expected = (whole.patterns["interest"] != "low").to_numpy()[whole.pattern_of]
    assert (classify(log, LAYERS, settings)[0] == expected).all()


def test_batches_and_the_order_of_rows_change_nothing(tmp_path, monkeypatch):
    events = simulate_log(600)
    log = log_of(tmp_path, events.to_csv(index=False))
    mined, summary = classify(log, LAYERS, PatternSettings())
    monkeypatch.setattr(networks, "BATCH_ROWS", 100)
    again = classify(log_of(tmp_path, events[::-1].to_csv(index=False)), LAYERS, PatternSettings())
    assert 0 < mined.mean() < 1
    assert (again[0] == mined).all()
    pd.testing.assert_frame_equal(again[1], summary)
