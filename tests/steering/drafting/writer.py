"""Scripts for the loopback server: a model that drafts, and one that translates from a word list."""

import json
import re

SENTENCES = [
    ("The heron stood all day by the bank", "The guard stood all day by the bank"),
    ("Heavy rain had ruined the old bank", "Heavy debt had ruined the old bank"),
    ("We took our canoe down to the bank.", "We took our cheque down to the bank."),
]
ITEMS = [
    ("After lunch she went to the bank to", "feed the ducks", "pay her bills"),
    ("Everyone near that bank could hear", "the frogs croaking", "the alarm ringing"),
    ("Bank visits always left him", "covered with mud", "short of money"),
    ("When they reached the bank", ", the water was rising", ", the doors were shut"),
]
CONTEXTS = [
    "Otters were playing on the bank.",
    "A willow leaned over the bank.",
    "The bank was thick with reeds.",
]
CLAUSES = ["{agent} lied to {patient}.", "{patient} was cheated at cards by {agent}"]
WORDS = {
    "the target and not": "river mud reed otter canoe willow frog shore stream heron flood moss",
    "the other and not": "river bank loan cash teller vault debt cheque coin credit fee wage rent tax",
    "equally": "edge local big visit near old busy side",
}


def rows(names, values):
    return json.dumps([dict(zip(names.split(), row, strict=True)) for row in values], ensure_ascii=False)


def drafter(request):
    prompt = request.prompt
    if "Winograd pairs" in prompt:
        return rows("positive negative", SENTENCES)
    if "test prompts" in prompt:
        return rows("prompt target other", ITEMS)
    if "multiple-choice" in prompt:
        asked = [(context, "What is the bank?", "a riverside", "a lender") for context in CONTEXTS]
        return rows("context question positive negative", asked)
    if "events" in prompt:
        return rows("clause agent patient outsider", [(clause, "Ann", "Raj", "Lee") for clause in CLAUSES])
    [listed] = [words for meaning, words in WORDS.items() if meaning in prompt]
    return rows("word", [[word] for word in listed.split()])


def asked_in(request):
    return json.loads(request.prompt.rpartition("\n\n")[2])


def translator(dictionary):
    phrases = re.compile("|".join(map(re.escape, sorted(dictionary, key=len, reverse=True))))

    def reply(request):
        asked = asked_in(request)
        return json.dumps({key: phrases.sub(lambda found: dictionary[found[0]], asked[key]) for key in asked})

    return reply
