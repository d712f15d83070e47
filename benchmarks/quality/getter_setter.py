"""Does one model lump all getters together while the other tells their fields apart?

    python -m benchmarks.quality.getter_setter --pair small
    python -m benchmarks.quality.getter_setter --models FIRST SECOND

Embeds a getter and a setter for each of 30 fields in three languages. Within each language:

  lumped        the share of snippets whose nearest neighbour is the same kind of accessor for
                another field, rather than the other accessor of their own field
  same kind     mean cosine between accessors of one kind for different fields
  same field    mean cosine between a field's getter and its setter
  neither       mean cosine when both differ
  found         the share of questions ("change the email") whose first hit is the right snippet
  right field   the share whose first hit is at least for the right field

The fields, templates and questions are model-written.
"""

import argparse

import numpy as np

from p3fusion import P3Embedder
from p3fusion.embedding.pairs import Role
from p3fusion.fusion import consensus, unit_rows
from p3fusion.fusion.vectors import Vectors

FIELDS = (
    *("email", "width", "colour", "price", "owner", "timeout", "title", "speed", "status", "port"),
    *("height", "balance", "locale", "volume", "parent", "address", "weight", "label", "age"),
    *("version", "password", "radius", "priority", "country", "deadline", "score", "path"),
    *("currency", "temperature", "author"),
)
TEMPLATES = (
    (
        "public Object get{Field}() {{ return this.{field}; }}",
        "public void set{Field}(Object value) {{ this.{field} = value; }}",
    ),
    (
        "def get_{field}(self):\n    return self._{field}",
        "def set_{field}(self, value):\n    self._{field} = value",
    ),
    (
        "func (r *Record) {Field}() any {{ return r.{field} }}",
        "func (r *Record) Set{Field}(value any) {{ r.{field} = value }}",
    ),
)
# Neither says "get" or "set", so matching words cannot tell the kind.
QUESTIONS = ("read the {field}", "change the {field}")

KIND, FIELD = np.divmod(np.arange(2 * len(FIELDS)), len(FIELDS))


def fill(templates: tuple[str, str]) -> list[str]:
    return [text.format(field=name, Field=name.title()) for text in templates for name in FIELDS]


def spaces(embedder: P3Embedder, texts: list[str], role: Role) -> dict[str, Vectors]:
    members = embedder.embed_members(texts, role)
    first, second = map(unit_rows, members)
    found = dict(zip(embedder.settings.names, (first, second), strict=True))
    found["literal consensus"] = unit_rows(consensus(first, second))
    if embedder.settings.calibration:
        found["calibrated consensus"] = embedder.fuse(*members)
    return found


def measure(snippets: Vectors, questions: Vectors) -> dict[str, float]:
    same_kind, same_field = np.equal.outer(KIND, KIND), np.equal.outer(FIELD, FIELD)
    cosines = snippets @ snippets.T
    neighbours = np.where(same_kind & same_field, -np.inf, cosines).argmax(axis=1)
    hits = (questions @ snippets.T).argmax(axis=1)
    return {
        "lumped": np.mean(KIND[neighbours] == KIND),
        "same kind": cosines[same_kind & ~same_field].mean(),
        "same field": cosines[same_field & ~same_kind].mean(),
        "neither": cosines[~same_field & ~same_kind].mean(),
        "found": np.mean(hits == np.arange(len(hits))),
        "right field": np.mean(FIELD[hits] == FIELD),
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--pair")
    parser.add_argument("--models", nargs=2)
    options = parser.parse_args()
    # So few texts do not repay converting a model.
    embedder = P3Embedder(options.pair, models=options.models, engine="torch")

    questions = spaces(embedder, fill(QUESTIONS), "query")
    languages = [spaces(embedder, fill(templates), "document") for templates in TEMPLATES]
    for number, space in enumerate(questions):
        results = [measure(snippets[space], questions[space]) for snippets in languages]
        if number == 0:
            print(" " * 36, *(f"{name:>11}" for name in results[0]))
        means = (np.mean([result[name] for result in results]) for name in results[0])
        print(f"{space:36}", *(f"{mean:11.3f}" for mean in means))


if __name__ == "__main__":
    main()
