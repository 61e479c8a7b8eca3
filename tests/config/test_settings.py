import pytest
from support import stayrank

from stayrank.config import load_settings
from stayrank.errors import SettingsError


def test_init_writes_valid_settings_and_never_overwrites(tmp_path):
    stayrank("init", cwd=tmp_path)
    settings = load_settings(tmp_path / "stayrank.toml")
    assert settings.sources.bookings.path == str(tmp_path / "bookings.csv")
    assert settings.lake == str(tmp_path / "data_lake")
    again = stayrank("init", cwd=tmp_path, check=False)
    assert again.returncode == 1
    assert "exists" in again.stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('laek = "x"', "unknown key 'laek'; did you mean 'lake'"),
        (
            '[sources.booking]\npath = "x"',
            "sources: unknown key 'booking'; did you mean 'bookings'",
        ),
        ("[sources.bookings]", "sources.bookings: give either `path` or `query`"),
        ("[demand]\nelasticity = 2", "demand.elasticity: Input should be less than 0"),
        ('[schedule]\ntime_zone = "Paris"', "'Paris' is no time zone"),
        ("lake = data", "not TOML"),
    ],
)
def test_a_wrong_setting_is_named(tmp_path, text, message):
    (tmp_path / "s.toml").write_text(text)
    with pytest.raises(SettingsError, match=message) as caught:
        load_settings(tmp_path / "s.toml")
    assert "s.toml" in str(caught.value)
