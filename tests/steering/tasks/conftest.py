import pytest

KITE = """
word = "kite"
kind = "homonym"
shared = ["wind", "tail", "sky", "soar", "hill"]
winograd = [
  ["A vole hid from the kite", "A string ran up to the kite"],
  ["Two chicks were fed by the kite", "Two sticks were glued to the kite"],
]
dev = [["The boy watched the kite", " catch a mouse", " tug its line"]]
test = [["Above the beach a kite", " spread its talons", " trailed its ribbons"]]

[target]
label = "a bird of prey"
description = "a hunting bird with feathers and talons"
associations = ["beak", "nest", "prey"]

[other]
label = "a flying toy"
description = "a paper toy flown on a string"
associations = ["string", "paper", "toy"]
"""


@pytest.fixture
def user_file(tmp_path, monkeypatch):
    """Writes a file into the user's data folder."""
    monkeypatch.setenv("FACET_STEERING_DATA", str(tmp_path))

    def write(name, text):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
        return path

    return write


@pytest.fixture
def kite(user_file):
    """A user's noun, "toy-kite"."""
    return user_file("polysemy/en/toy-kite.toml", KITE)
