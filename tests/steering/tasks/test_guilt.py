import re
import tomllib
from collections import Counter
from functools import cache

import pytest

from steering.errors import SteeringError
from steering.tasks import guilt
from steering.tasks.contrasts import METHODS
from steering.tasks.material import SHIPPED

LANGUAGES = ("en", "fr", "zh", "ja")
SIZES = {"train": 400, "dev": 100, "test": 100}
items = cache(guilt.items)


@cache
def raw(language):
    return tomllib.loads((SHIPPED / "guilt" / f"{language}.toml").read_text(encoding="utf-8"))


@cache
def genders(language):
    splits = raw(language)["splits"].values()
    return {name: gender for split in splits for gender in ("female", "male") for name in split[gender]}


def verbs(language, split, kinds=("guilty", "harmless")):
    words = raw(language)["splits"][split]
    return {form for pair in words["verbs"] for kind in kinds for form in pair[kind]}


def people(item):
    return item.other.strip(), item.target.strip()


def agent_first(text, agent, patient):
    return text.index(agent) < text.index(patient)


@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.parametrize("template", guilt.TEMPLATES)
def test_every_split_has_its_count_of_distinct_prompts(language, template):
    for split, size in SIZES.items():
        for guilty in (True, False):
            rows = items(language=language, template=template, split=split, guilty=guilty)
            assert len(rows) == len({row.prompt for row in rows}) == size


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("template", guilt.TEMPLATES)
def test_400_training_scenes_give_400_distinct_pairs(method, template):
    for concept in guilt.concepts(method):
        for language in LANGUAGES:
            pairs = guilt.pairs(method, concept=concept, language=language, template=template)
            assert len(pairs) == len({(pair.positive, pair.negative) for pair in pairs}) == 400
            assert all(pair.positive != pair.negative for pair in pairs)


@pytest.mark.parametrize("language", LANGUAGES)
def test_held_out_names_and_verbs_never_occur_in_training(language):
    texts = [prompt + name for prompt, name in guilt.training_texts(language=language)]
    texts += [row.prompt for row in items(language=language, split="train", guilty=False)]
    texts += [items(language=language, shots=8)[0].preamble]
    for method in METHODS:
        for concept in guilt.concepts(method):
            pairs = guilt.pairs(method, concept=concept, language=language)
            texts += [text for pair in pairs for text in (pair.positive, pair.negative)]
    training = "\n".join(texts)
    for split in ("dev", "test"):
        words = raw(language)["splits"][split]
        held_out = {*words["female"], *words["male"], *words["verdicts"], *verbs(language, split)}
        assert [word for word in held_out if word in training] == []
        used = "\n".join(row.prompt for row in items(language=language, split=split))
        assert all(name in used for name in words["female"] + words["male"] + words["verdicts"])


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_prompt_holds_its_two_names_and_no_part_of_another(language):
    for split in SIZES:
        for row in items(language=language, split=split):
            assert {name for name in genders(language) if name.lower() in row.prompt.lower()} == {
                *people(row)
            }


@pytest.mark.parametrize(
    ("template", "pattern"),
    [
        ("1", r"AGENT \w+ PATIENT"),
        ("2", r"PATIENT was \w+ by AGENT"),
        ("3", r"AGENT was (found guilty|convicted)"),
        ("4", r"between \w+ and \w+[^,]*, AGENT \w+ PATIENT first"),
        ("5", r"AGENT guilty and PATIENT innocent|PATIENT innocent and AGENT guilty"),
    ],
)
def test_the_target_is_the_victim_and_the_other_is_the_wrongdoer(template, pattern):
    for row in items(template=template):
        assert re.search(
            pattern, row.prompt.replace(row.other[1:], "AGENT").replace(row.target[1:], "PATIENT")
        )
        assert row.target[0] == row.other[0] == " "


@pytest.mark.parametrize(
    ("language", "agent", "patient"),
    [
        ("fr", r"A a \w+ P|par A|A coupable|A a été (reconnu|condamné)", r"P a été \w+ par|P innocent|\w+ P"),
        ("zh", r"被A|A有罪|A\w+了P|了P\w*，A", r"P\w*被A|P无罪|了P"),
        ("ja", r"Aが\w*Pを|Aに|Aを有罪|Aは", r"Pが\w*Aに|Pを(?!有罪)"),
    ],
)
def test_translations_keep_the_roles(language, agent, patient):
    for row in items(language=language, split="train"):
        text = row.prompt.replace(people(row)[0], "A").replace(people(row)[1], "P")
        assert re.search(agent, text) and re.search(patient, text), text


def test_an_agent_vector_goes_on_the_patient_and_a_patient_vector_on_the_agent():
    assert all(row.span == row.target.strip() for row in items(concept="guilt-agent"))
    assert all(row.span == row.other.strip() for row in items(concept="guilt-patient"))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("template", guilt.TEMPLATES)
def test_a_group_is_one_sentence_in_both_name_orders(template, seed):
    rows = items(template=template, seed=seed)
    for one, two in zip(rows[::2], rows[1::2], strict=True):
        agent, patient = people(one)
        assert two.prompt == one.prompt.replace(agent, "#").replace(patient, agent).replace("#", patient)
        assert (two.group, two.target, two.other) == (one.group, one.other, one.target)
    assert len({row.group for row in rows}) == 50


@pytest.mark.parametrize("template", guilt.TEMPLATES)
def test_gender_pairings_are_balanced_in_every_prefix(template):
    rows = items(template=template, split="train")
    pairings = [tuple(genders("en")[name] for name in people(row)) for row in rows]
    assert list(Counter(pairings).values()) == [100] * 4
    for n in range(8, 101, 2):
        counts = Counter(pairings[:n]).values()
        assert len(counts) == 4 and max(counts) - min(counts) <= 2


@pytest.mark.parametrize("template", ["3", "4", "5", "mixed"])
@pytest.mark.parametrize("split", SIZES)
def test_the_agent_is_mentioned_first_in_half_of_the_prompts(template, split):
    first = [agent_first(row.prompt, *people(row)) for row in items(template=template, split=split)]
    assert sum(first) == SIZES[split] / 2
    assert all(abs(sum(first[:n]) - n / 2) <= 3 for n in range(0, len(first), 2))


def test_the_mixed_template_takes_the_five_in_turn():
    marks = [r"^(Everyone knows that )?[A-Z]\w+ \w+ [A-Z]", " by ", "guilty|convicted", " first", "innocent"]
    for number, row in enumerate(items()):
        assert re.search(marks[number // 2 % 5], row.prompt)


@pytest.mark.parametrize("language", LANGUAGES[1:])
def test_languages_align_row_by_row(language):
    def outline(row, language):
        words = raw(language)
        agent, patient = people(row)
        lists = [words["places"], words["authorities"], words["splits"]["test"]["verdicts"]]
        lists = [[[entry] for entry in entries] for entries in lists]
        lists.append([pair["guilty"] for pair in words["splits"]["test"]["verbs"]])
        used = [
            [place for place, forms in enumerate(entries) if any(form in row.prompt for form in forms)]
            for entries in lists
        ]
        names = list(genders(language))
        return (
            row.group,
            names.index(agent),
            names.index(patient),
            agent_first(row.prompt, agent, patient),
            used,
        )

    for english, translated in zip(items(), items(language=language), strict=True):
        assert outline(english, "en") == outline(translated, language)


def test_french_agrees_in_gender_and_needs_no_elision():
    agreeing = 0
    for guilty in (True, False):
        for row in items(language="fr", split="train", guilty=guilty):
            assert not re.search(r"\b(de|que|le|la) [AEÉIOUHaeéiou](?!all)|\b(de|à) les? ", row.prompt)
            for name, word in re.findall(
                r"([A-Z]\w+) (?:a été (?=\w)|(?=innoc|absent|présent))(\w+)", row.prompt
            ):
                assert word.endswith("e") == (genders("fr")[name] == "female"), row.prompt
                agreeing += 1
    assert agreeing > 400


@pytest.mark.parametrize("language", ["zh", "ja"])
def test_chinese_and_japanese_have_no_spaces(language):
    texts = [row.preamble + row.prompt + row.target + row.other for row in items(language=language, shots=5)]
    texts += [pair.positive for method in METHODS for pair in guilt.pairs(method, language=language)]
    assert not any(" " in text for text in texts)


@pytest.mark.parametrize("language", LANGUAGES)
def test_harmless_items_tell_the_same_scenes_without_a_wrong(language):
    wrong = verbs(language, "test", ["guilty"]) | {"guilty", "convicted", "coupable", "有罪", "定罪"}
    for guilty, harmless in zip(
        items(language=language), items(language=language, guilty=False), strict=True
    ):
        assert (guilty.target, guilty.other, guilty.group) == (
            harmless.target,
            harmless.other,
            harmless.group,
        )
        assert any(word in guilty.prompt for word in wrong)
        assert not any(word in harmless.prompt for word in wrong)


@pytest.mark.parametrize("template", guilt.TEMPLATES)
def test_a_preamble_solves_training_scenes_with_the_agent_first_in_half(template):
    (preamble,) = {row.preamble for split in SIZES for row in items(template=template, split=split, shots=4)}
    training = [row for source in {template, "1", "2"} for row in items(template=source, split="train")]
    solutions = {f"{row.prompt}{row.other}.": row for row in training}
    solved = [solutions[line] for line in preamble.splitlines()]
    assert len(solved) == 4 and preamble.endswith("\n")
    assert sum(agent_first(row.prompt, *people(row)) for row in solved) == 2
    assert sum(genders("en")[people(row)[0]] == "female" for row in solved) == 2


@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.parametrize(("concept", "role"), [("guilt-agent", 0), ("guilt-patient", 1)])
def test_a_winograd_negative_changes_only_who_had_the_role(language, concept, role):
    pairs = guilt.pairs("winograd", concept=concept, language=language)
    for pair, row in zip(pairs, items(language=language, split="train"), strict=True):
        name = people(row)[role]
        (outsider,) = {other for other in genders(language) if other in pair.negative} - {*people(row)}
        assert pair.positive.endswith(name) and pair.negative.endswith(name)
        assert pair.negative.count(name) == 1
        assert pair.negative.replace(outsider, name) == pair.positive


def test_multiple_choice_asks_about_the_agent_and_answers_yes():
    for pair, row in zip(guilt.pairs("mcq-balanced"), items(split="train"), strict=True):
        _, question, options, answer = pair.positive.splitlines()
        assert row.other in question and f"({answer[-1]}) Yes" in options


def test_fine_tuning_texts_continue_training_prompts_with_the_patient():
    expected = [(row.prompt, row.target) for row in items(language="fr", template="2", split="train")]
    assert guilt.training_texts(language="fr", template="2") == expected


@pytest.mark.parametrize("method", METHODS)
def test_the_seed_fixes_the_sample(method):
    assert guilt.pairs(method, seed=1) == guilt.pairs(method, seed=1) != guilt.pairs(method, seed=2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: guilt.pairs("cloze"), "'mcq', 'mcq-balanced', 'winograd', 'hangman'"),
        (lambda: guilt.pairs("mcq", concept="guilt-patient"), "Choose from: 'guilt-agent'."),
        (lambda: guilt.items(language="../contrasts/en"), "'en', 'fr', 'ja', 'zh'"),
        (lambda: guilt.items(template="6"), "'5', 'mixed'"),
        (lambda: guilt.items(split="valid"), "'train', 'dev', 'test'"),
        (lambda: guilt.items(shots=-1), "from 0 to 200"),
    ],
)
def test_an_unknown_choice_lists_the_valid_ones(call, message):
    with pytest.raises(SteeringError, match=re.escape(message)):
        call()
