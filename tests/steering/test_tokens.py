import copy

import pytest

from steering import Item, SteeringError
from steering.tokens import as_chat, encode
from tests.models import TEMPLATE, tiny_tokenizer

CHAT = [{"role": "user", "content": "He walked to the bank"}]


def words(item, positions, tokenizer=None, **options):
    """The text of the tokens that `positions` steers."""
    tokenizer = tokenizer or tiny_tokenizer()
    encoded = encode(tokenizer, item, **options)
    return tokenizer.decode([encoded.tokens[at] for at in encoded.steered(positions, len(encoded.tokens))])


@pytest.mark.parametrize("bos", [True, False])
def test_preamble_and_prompt_are_tokenized_as_one_string(bos):
    tokenizer, item = tiny_tokenizer(bos), Item("ked to the bank ", preamble="He wal")
    assert list(encode(tokenizer, item).tokens) == tokenizer("He walked to the bank ")["input_ids"]
    assert (
        words(item, "all", tokenizer) == " walked to the bank "
    )  # a token that overlaps the prompt is in it


def test_each_mode_covers_its_own_tokens_and_only_two_go_on_past_the_prompt():
    encoded = encode(tiny_tokenizer(), Item("He walked to the bank", preamble="Bob.", span="walked"))
    assert len(encoded.tokens) == 9  # BOS, Bo, b, "." and five words
    expected = {
        "all": range(4, 12),
        "prompt": range(4, 9),
        "last": [8],
        "generated": [8, 9, 10, 11],
        "span": [5],
    }
    assert {mode: list(encoded.steered(mode, 12)) for mode in expected} == {
        m: list(e) for m, e in expected.items()
    }


@pytest.mark.parametrize("template", [TEMPLATE, TEMPLATE.replace("{{ bos_token }}", "")])
@pytest.mark.parametrize("prompt", [CHAT, "He walked", "<|begin|>He walked"])
def test_there_is_exactly_one_bos_whoever_adds_it(template, prompt):
    tokenizer = copy.deepcopy(tiny_tokenizer())
    tokenizer.chat_template = template
    tokens = encode(tokenizer, Item(prompt)).tokens
    assert (tokens[0], tokens.count(tokenizer.bos_token_id)) == (tokenizer.bos_token_id, 1)


@pytest.mark.parametrize("bos", [True, False])
def test_a_chat_has_the_tokens_of_its_template(bos):
    tokenizer = tiny_tokenizer(bos)
    expected = tokenizer.apply_chat_template(CHAT, add_generation_prompt=True)["input_ids"]
    assert list(encode(tokenizer, Item(CHAT)).tokens) == expected
    assert list(encode(tokenizer, as_chat(Item(CHAT[0]["content"]))).tokens) == expected


def test_a_system_message_is_preamble():
    for item in Item([{"role": "system", "content": "The bank."}, *CHAT]), Item(CHAT, preamble="The bank."):
        assert words(item, "all") == "He walked to the bank<|end|>\n<|assistant|>\n"
        assert "<|system|>\nThe bank." in tiny_tokenizer().decode(list(encode(tiny_tokenizer(), item).tokens))


def test_content_ends_before_the_closing_tokens_and_a_begun_reply_is_continued():
    assert words(Item([{"role": "user", "content": " the bank\n"}]), "last", content_only=True) == " bank"
    assert words(Item([*CHAT, {"role": "assistant", "content": "and the river"}]), "last") == " river"


def test_trimming_takes_off_trailing_spaces_only():
    tokenizer = tiny_tokenizer()
    encoded = encode(tokenizer, Item("He walked\n  "), trim=True)
    assert (list(encoded.tokens), encoded.moved) == (tokenizer("He walked\n")["input_ids"], "  ")


@pytest.mark.parametrize(
    ("item", "expected"),
    [
        (Item("Bob paid Bob", span="Bob", preamble="Emma and Bob. "), " Bob Bob"),
        (Item("the price of rice", span="rice"), "rice"),
        (Item("so Wilhelmina's bank", span="Wilhelmina"), "Wilhelmina"),
        (Item("to the river bank.", span="river bank"), " river bank"),
        (Item("l'avocat (mûr)", span="(mûr)"), "(mûr)"),
        (Item("他走到河岸边", span="河岸"), "河岸"),
        (Item("BobがEmmaを見た", span="Emma"), "Emma"),
        (Item([{"role": "user", "content": "a user"}], span="user", preamble="the user"), "user"),
    ],
)
def test_a_span_covers_its_whole_word_mentions_in_the_prompt_alone(item, expected):
    assert words(item, "span") == expected


@pytest.mark.parametrize(("mention", "expected"), [(None, (2, 4)), (0, (2,)), (1, (4,)), (-1, (4,))])
def test_one_mention_can_be_named(mention, expected):
    assert encode(tiny_tokenizer(), Item("He paid and paid", span="paid", mention=mention)).span == expected


@pytest.mark.parametrize(
    ("item", "cause"),
    [
        (Item("the price", span="rice"), "not in the prompt"),
        (Item("He paid", span="Bob", preamble="Bob ran. "), "not in the prompt"),
        (Item("He paid", span=" "), "not in the prompt"),
        (Item("He paid", span="paid", mention=1), "no mention 1"),
        (Item(" \n", preamble="Bob"), "empty"),
        (Item([{"role": "user", "content": ""}]), "empty"),
        (Item([{"role": "system", "content": "Hi"}]), "no user message"),
        (Item(["He", "She"]), "neither text nor"),
        (Item(None), "neither text nor"),
        (Item(3.5), "neither text nor"),
    ],
)
def test_a_faulty_item_is_named(item, cause):
    with pytest.raises(SteeringError, match=cause):
        encode(tiny_tokenizer(), item)


def test_a_chat_needs_a_template():
    tokenizer = copy.deepcopy(tiny_tokenizer())
    tokenizer.chat_template = None
    with pytest.raises(SteeringError, match="no chat template"):
        encode(tokenizer, Item(CHAT))


def test_a_chat_template_never_sees_todays_date():
    tokenizer = copy.deepcopy(tiny_tokenizer())
    tokenizer.chat_template = (
        '{{ date_string | default(strftime_now("%d %b %Y")) }}' + tokenizer.chat_template
    )
    assert "26 Jul 2024" in tokenizer.decode(encode(tokenizer, Item(CHAT)).tokens)
