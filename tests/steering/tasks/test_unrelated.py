import re

import pytest

from steering.errors import SteeringError
from steering.language import in_other_language
from steering.tasks import guilt_material, polysemy
from steering.tasks.material import USER_FOLDER_VARIABLE
from steering.tasks.unrelated import unrelated_texts


@pytest.fixture
def own_french(tmp_path, monkeypatch):
    monkeypatch.setenv(USER_FOLDER_VARIABLE, str(tmp_path))
    (tmp_path / "unrelated").mkdir()
    return tmp_path / "unrelated" / "fr.txt"


@pytest.mark.parametrize("language", ["en", "fr", "zh", "ja"])
def test_each_language_has_24_sentences_of_its_own(language):
    texts = unrelated_texts(language)
    assert len(set(texts)) == len(texts) == 24
    assert not in_other_language(" ".join(texts), language)


def test_english_sentences_have_12_to_20_words_and_no_built_in_concept():
    associations = guilt_material.load("en").associations
    taboo = {*polysemy.nouns("en"), *associations.guilty, *associations.innocent}
    for text in unrelated_texts("en"):
        words = re.findall(r"\w+", text.lower())
        assert 12 <= len(words) <= 20, text
        assert not taboo & {form for word in words for form in (word, word.removesuffix("s"))}, text


def test_a_language_without_sentences_gets_the_english_ones():
    assert unrelated_texts("de") == unrelated_texts("*") == unrelated_texts("en")


def test_a_users_file_replaces_the_shipped_one(own_french):
    own_french.write_bytes("\ufeffIl pleut.\r\n\r\nC'est l'été.\r\n".encode())
    assert unrelated_texts("fr") == ["Il pleut.", "C'est l'été."]


@pytest.mark.parametrize(("content", "cause"), [(b"\n", "is empty"), (b"\xe9t\xe9", "UTF-8")])
def test_an_unusable_file_is_named(own_french, content, cause):
    own_french.write_bytes(content)
    with pytest.raises(SteeringError, match=rf"fr\.txt.*{cause}"):
        unrelated_texts("fr")
