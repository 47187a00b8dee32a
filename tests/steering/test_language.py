import pytest

from steering.language import identify, in_other_language

SENTENCES = {
    "en": "She sat down by the water and waited for the boat.",
    "fr": "Elle s'est assise au bord de l'eau pour attendre le bateau.",
    "zh": "她坐在河边，等着那条小船慢慢地开过来。",
    "ja": "彼女は川のそばに座って、船が来るのを待っていた。",
    "de": "Sie setzte sich ans Wasser und wartete auf das Boot.",
    "ru": "Она села у воды и стала ждать, когда придёт лодка.",
    "ko": "그녀는 물가에 앉아서 배가 오기를 기다렸다.",
}


@pytest.mark.parametrize("language", SENTENCES)
def test_a_sentence_is_in_its_own_language_and_no_other(language):
    assert identify(SENTENCES[language]) == language
    assert [code for code in SENTENCES if not in_other_language(SENTENCES[language], code)] == [language]


@pytest.mark.parametrize(
    "text",
    [
        "",
        " 12 + 30",
        "Emma",
        "Jean Pierre Marie Dubois",
        "田中太郎",
        "さくら",
        "a table",
        "x = y + z * k",
        "\ufffd",
    ],
)
def test_names_and_scraps_are_in_no_language(text):
    assert identify(text) is None
    assert not any(in_other_language(text, code) for code in SENTENCES)


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("他买了一部新的 iPhone 和一台 MacBook Pro。", "zh"),
        ("日本銀行東京支店", "ja"),
        ("The sign on the door of the old shop said 欢迎光临本店 in red paint.", "en"),
        ("请看 https://example.org/how-to-catch-a-fish", "zh"),
        ("He ordered a café au lait and sat down with the paper.", "en"),
    ],
)
def test_a_borrowed_term_is_not_another_language(text, language):
    assert not in_other_language(text, language)


def test_a_regional_tag_counts_as_its_language_and_an_unknown_one_accuses_nobody():
    assert in_other_language(SENTENCES["en"], "zh-CN")
    assert not in_other_language(SENTENCES["zh"], "zh-CN")
    assert not in_other_language(SENTENCES["en"], "English")
