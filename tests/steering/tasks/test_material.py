import re

import pytest

from steering.errors import SteeringError
from steering.tasks import guilt, polysemy
from steering.tasks.material import SHIPPED


def shipped(name):
    return (SHIPPED / name).read_text(encoding="utf-8")


def test_a_user_adds_a_language_with_two_files(user_file):
    user_file("guilt/pirate.toml", shipped("guilt/en.toml").replace("the boss", "the bosun"))
    user_file("contrasts/pirate.toml", shipped("contrasts/en.toml"))
    english = [item.prompt.replace("the boss", "the bosun") for item in guilt.items()]
    assert [item.prompt for item in guilt.items(language="pirate")] == english
    assert any("the bosun" in prompt for prompt in english)


def test_a_users_file_wins_over_the_shipped_one_even_with_a_byte_order_mark(user_file):
    user_file("contrasts/en.toml", "\ufeff" + shipped("contrasts/en.toml").replace('", so "', '", thus "'))
    assert all(", thus " in pair.positive for pair in guilt.pairs("winograd"))


def test_a_users_noun_joins_the_shipped_ones(kite, user_file):
    user_file("polysemy/en/._toy-kite.toml", "")
    own = {path.stem for path in (SHIPPED / "polysemy" / "en").glob("*.toml")}
    assert set(polysemy.nouns()) == own | {"toy-kite"}


def test_a_missing_user_folder_is_not_passed_over(monkeypatch, tmp_path):
    monkeypatch.setenv("FACET_STEERING_DATA", str(tmp_path / "typo"))
    with pytest.raises(SteeringError, match=r"FACET_STEERING_DATA names .*typo"):
        guilt.items()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"Susan"', '"Ann"', "the name 'Ann' occurs twice, or inside"),
        ('"Susan"', '"Mary"', "the name 'Mary' occurs twice"),
        ('"Susan", ', "", "splits.dev.female must have 6 names"),
        ('"attacked"', '"punched"', "the verb 'punched' is in two splits"),
        ("{time}", "{when}", "may use only these placeholders"),
        ("{authority} punished", "he punished", "lacks {authority}"),
        ("templates.5", "templates.6", "exactly the keys 1, 2, 3, 4, 5"),
    ],
)
def test_a_faulty_guilt_file_is_named_with_its_fault(user_file, old, new, message):
    path = user_file("guilt/en.toml", shipped("guilt/en.toml").replace(old, new))
    with pytest.raises(SteeringError, match=f"{re.escape(str(path))}.*{re.escape(message)}"):
        guilt.items()
