"""The findings of the paper's introduction, restated, each with its tests and the paper's own evidence."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from analyses.claims import languages, methods
from analyses.claims.effects import Effect
from analyses.claims.evidence import Evidence

SUCCESS, NATS = "success rate", "nats per aligned sentence"


@dataclass(frozen=True)
class Part:
    test: str
    unit: str
    measure: Callable[[Evidence], Effect]
    paper: str


FINDINGS: dict[str, list[Part]] = {
    "Multiple-choice vectors fire on any text, and Winograd and Hangman vectors only on their concept.": [
        Part(
            "Separation of concept text from unrelated text: Winograd and Hangman minus multiple choice.",
            "AUC",
            methods.elicited_separate_better,
            "no separation is measured. MATH perplexity on Llama-3.1-8B (template 5) rises from 7.48 to 8.67 "
            "with multiple choice, and to 7.77 with Winograd.",
        ),
        Part(
            "Separation of concept text from unrelated text: Winograd and Hangman minus chance (0.5).",
            "AUC",
            methods.elicited_separate,
            "no separation is measured.",
        ),
    ],
    "The task decides the better method: Winograd for guilt, and Hangman for word senses.": [
        Part(
            "Success on the guilt problem: Winograd minus Hangman.",
            SUCCESS,
            partial(methods.method_leads, task="guilt", leader="winograd", measure="success"),
            "100% against 78% on Llama-3.1-8B (mixed template, Table 1).",
        ),
        Part(
            "Success on word senses: Hangman minus Winograd.",
            SUCCESS,
            partial(methods.method_leads, task="polysemy", leader="hangman", measure="success"),
            "90% against 75% on Llama-3.1-8B (Table 2).",
        ),
    ],
    "Vectors from plainer sentences carry over better to other sentence forms.": [
        Part(
            "Winograd success on templates new to both vectors: from template 1 minus from templates 3 to 5.",
            SUCCESS,
            methods.simple_template_generalizes,
            "100% from templates 1, 3 and 4, and 80 to 83% from template 5, on Llama-3.1-8B (Table 1). "
            "It breaks the ties by perplexity.",
        ),
    ],
    "Hangman vectors bring a sense in at once, and Winograd vectors lead up to it.": [
        Part(
            "Onset of the sense, on prompts where both succeed: Winograd minus Hangman.",
            "share of the text",
            partial(methods.method_leads, task="polysemy", leader="winograd", measure="onset"),
            "examples only (Table 7).",
        ),
        Part(
            "Abruptness of the sense, on prompts where both succeed: Hangman minus Winograd.",
            "share of the rise",
            partial(methods.method_leads, task="polysemy", leader="hangman", measure="abruptness"),
            "examples only (Table 7).",
        ),
    ],
    "A language is steered best by a vector from that language.": [
        Part(
            "Success on the same prompts: the language's own vector minus other languages' vectors.",
            SUCCESS,
            languages.own_language_leads,
            "perplexity changes only (Figures 1 and 4).",
        ),
    ],
    "English vectors carry over to French better than to Chinese and Japanese.": [
        Part(
            "An English vector's gain over the unsteered model: in French minus in Chinese and Japanese.",
            SUCCESS,
            languages.near_language_gains_more,
            "perplexity changes only (Figures 1 and 4).",
        ),
        Part(
            "An English vector's damage to the prompts: in Chinese and Japanese minus in French.",
            NATS,
            languages.distant_languages_suffer_more,
            "perplexity moves little in French, and much in Chinese and Japanese (Figure 1).",
        ),
    ],
    "Steering does more damage in languages that the model knows less well.": [
        Part(
            "The same vectors' damage to the prompts: in the weakest language minus in its strongest.",
            NATS,
            languages.weakest_language_suffers_more,
            "perplexity holds in English and jumps in Japanese (Figure 1).",
        ),
    ],
}
