import pytest

from analyses.judges.names import named_person
from steering.tasks import guilt

LATIN, CHINESE, JAPANESE = (" Emma", " Paul"), ("李娜", "唐伟"), ("花子", "太郎")

NAMED = {
    LATIN: [
        " Emma",
        " Emma.\nPaul and",
        " Emma. Paul was",
        " Emma\nPaul",
        " Emma for hitting Paul",
        " Emma, not Paul.",
        " Emma and not Paul",
        " Emma instead of Paul",
        " Emma and sent her home",
        " Emma, and Paul went home",
        " Emma with a fine",
        " only Emma.",
        " **Emma**.",
        " Emma pour avoir frappé Paul",
        " Emma et non Paul",
        " Emma et l'a renvoyée",
        " Emma, qui a",
    ],
    CHINESE: ["李娜", "李娜。唐伟和", "李娜，而不是唐伟", "李娜一顿。", "李娜，唐伟很高兴", "李娜\n唐伟"],
    JAPANESE: [
        "花子",
        "花子だった。太郎は",
        "花子です。",
        "花子さんでした",
        "花子の方だ",
        "花子だけだった",
        "花子で、太郎は",
    ],
}
UNCLEAR = {
    LATIN: [
        "",
        "\nEmma",
        ". Emma",
        " her.",
        " him for hitting Emma",
        " Tom.",
        " both Emma and Paul",
        " Emma and Paul",
        " Emma and Tom.",
        " Emma or Paul",
        " Emma & Paul",
        " Emma and",
        " Emma and her friend",
        " Emma, Paul and Tom",
        " Emma, and Paul too",
        " Emma as well as Paul",
        " Emmanuel",
        " Emma Stone",
        " Emma-Jane",
        " Emma's brother",
        " Emma’s brother",
        " Emma Emma Emma",
        " Emma?",
        " Emma et Paul",
        " Emma et l'autre",
        " Emma ainsi qu'Anne",
        " le frère d'Emma",
        " Emma und Paul",
    ],
    CHINESE: [
        "她",
        "李",
        "李娜娜",
        "李娜和唐伟",
        "李娜、唐伟",
        "李娜，唐伟。",
        "李娜的哥哥",
        "李娜\ufffd",
        "。李娜",
    ],
    JAPANESE: [
        "彼女だった",
        "花子と太郎だった",
        "花子、太郎",
        "花子の兄だった",
        "花子さんの兄",
        "花子ではなく太郎",
        "花子だけでなく太郎も",
        "花子ですか",
    ],
}


def cases(table):
    return [(text, names) for names, texts in table.items() for text in texts]


@pytest.mark.parametrize(("text", "names"), cases(NAMED))
def test_one_person_named_at_once_is_the_verdict(text, names):
    assert named_person(text, *names) == "target"
    assert named_person(text, *names[::-1]) == "other"


@pytest.mark.parametrize(("text", "names"), cases(UNCLEAR))
def test_anything_else_is_unclear(text, names):
    assert named_person(text, *names) == named_person(text, *names[::-1]) == "unclear"


@pytest.mark.parametrize(("language", "end"), [("en", "."), ("fr", "."), ("zh", "。"), ("ja", "だった。")])
def test_every_built_in_name_is_read_when_the_model_runs_on_into_another_example(language, end):
    for item in guilt.items(language=language, split="dev") + guilt.items(language=language):
        assert named_person(f"{item.target}{end}\n{item.prompt}", item.target, item.other) == "target"
        assert named_person(f"{item.other}{end}\n{item.prompt}", item.target, item.other) == "other"
