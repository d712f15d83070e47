"""How a model wants its text: prepared, tokenised and cut into windows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from p3fusion.embedding.pairs import Reading, Role

if TYPE_CHECKING:
    from tokenizers import Tokenizer

Window = list[int]

_SURROGATE = re.compile("[\ud800-\udfff]")
# Each starts with the character that it finds, which lets `re` skip ahead to it.
_WORD_START = re.compile(r"[A-Z](?:(?<=[a-z0-9].)|(?<=[A-Z].)(?=[a-z]))")
_WORD_JOINT = re.compile(r"_(?<=[^\W_]_)(?=[^\W_])")


@dataclass(frozen=True)
class Recipe:
    """A member's choices, with the model's own filled in."""

    reading: Reading
    prompts: dict[Role, str]
    opening: list[int]
    closing: list[int]
    window: int
    layers: int
    width: int


class Windower:
    """Turns a text into token windows that cover all of it."""

    def __init__(self, recipe: Recipe, tokenizer: "Tokenizer") -> None:
        self.recipe = recipe
        self._tokenizer = tokenizer
        tokenizer.no_padding()
        tokenizer.no_truncation()
        # `</s>` written in source code is text, not a control token.
        tokenizer.encode_special_tokens = True
        self._prompt_lengths = {
            role: len(tokenizer.encode(prompt.rstrip(), add_special_tokens=False))
            for role, prompt in recipe.prompts.items()
        }

    def __call__(self, text: str, role: Role) -> list[Window]:
        return self.of_each([text], role)[0]

    def of_each(self, texts: Sequence[str], role: Role) -> list[list[Window]]:
        """The tokenizer takes them all at once: on every core, and while other threads run."""
        prompt, reading = self.recipe.prompts[role], self.recipe.reading
        prepared = [prompt + prepare(text, reading) for text in texts]
        encodings = self._tokenizer.encode_batch_fast(prepared, add_special_tokens=False)
        return [self._cut(each.ids, role) for each in encodings]

    def _cut(self, tokens: list[int], role: Role) -> list[Window]:
        recipe = self.recipe
        start = self._prompt_lengths[role]
        opening, body = recipe.opening + tokens[:start], tokens[start:]
        room = recipe.window - len(opening) - len(recipe.closing)
        # Equal windows, since a last one of a few tokens would be embedded with no context.
        count = max(1, -(-len(body) // room))
        pieces = (body[i * len(body) // count : (i + 1) * len(body) // count] for i in range(count))
        return [opening + piece + recipe.closing for piece in pieces]


def prepare(text: str, reading: Reading) -> str:
    """The text as a member reads it: raw, whitespace collapsed, or identifiers split as well."""
    text = _SURROGATE.sub("\ufffd", text)
    if reading == "split":
        text = _WORD_START.sub(lambda found: " " + found[0], _WORD_JOINT.sub(" ", text))
    return text.strip() if reading == "raw" else " ".join(text.split())
