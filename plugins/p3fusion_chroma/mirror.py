"""The words of a user's collection, kept in memory and up to date."""

import threading
import time
from collections.abc import Iterable, Sequence
from functools import lru_cache

from p3fusion.errors import P3Error
from p3fusion.ranking import Library, Question
from p3fusion.ranking.question import telling
from p3fusion.ranking.stores.records import RecordLibrary
from p3fusion.ranking.terms import MAX_WORD_LENGTH, terms
from p3fusion_chroma.journal import changes_since
from p3fusion_chroma.reading import PAGE, Reader, Record, Where

_SWEEP_SECONDS = 1.0
# Past this, reaching the last record costs more than a search, so between sweeps the count will do.
_LARGE = 20_000
# A word in no more passages than this decides a search, so the store is asked who has it now.
_RARE = 5
_MAX_RARE_WORDS = 4
_MAX_FILTERS = 8


class Mirror:
    """Follows a collection by its journal or, `blind` without one, by what requests reveal.

    The caller holds `lock`.
    """

    def __init__(self) -> None:
        self.lock, self.records, self.blind = threading.RLock(), RecordLibrary(), True
        self.known: dict[str, Record] = {}
        self._order: list[str] = []
        self._filtered: dict[str, tuple[set[str], Library]] = {}
        self._last_write, self._swept, self._swept_at = -1, 0, time.monotonic()
        self._has_text = self.from_llamaindex = False

    def catch_up(self, reader: Reader, question: Question) -> None:
        self.blind = not self._follow_journal(reader)
        if self.blind:
            due = time.monotonic() >= self._swept_at + _SWEEP_SECONDS
            if due or len(self._order) <= _LARGE or reader.count() != len(self._order):
                self._follow_order(reader)
            if due:
                self._sweep(reader)
            self._look_up_rare_words(reader, question)
        if self.known and not self._has_text:
            raise P3Error(
                f"{reader.name} holds no documents, only vectors, so it has no words to search.\n"
                "Add its records with `documents=`."
            )

    def library(self, reader: Reader, where: Where, inside: Iterable[str] = ()) -> Library:
        """The records that pass `where`, as those `inside` are known to."""
        if not where:
            return self.records.library()
        known = self._filtered.pop(repr(where), None)
        if known is None or not known[0].issuperset(inside):
            known = (ids := set(reader.ids(where))), self.records.library(ids)
        self._filtered = dict([*self._filtered.items(), (repr(where), known)][-_MAX_FILTERS:])
        return known[1]

    def learn(self, records: Iterable[Record]) -> bool:
        """Whether any of them is news."""
        news = False
        for record in records:
            if self.known.get(record.id) != record:
                self.records.put(record.id, record.text, record.metadata or {})
                self._filtered, news = {}, True
                self._has_text |= bool(record.text)
                self.from_llamaindex |= "_node_content" in (record.metadata or {})
            self.known[record.id] = record
        return news

    def reread(self, reader: Reader, ids: Sequence[str] | None = None) -> None:
        missing = set(ids := list(self.known) if ids is None else ids)
        for record in reader.records(ids):
            self.learn([record])
            missing.discard(record.id)
        self._forget(missing & self.known.keys())

    def _forget(self, ids: set[str]) -> None:
        self.records.remove(ids)
        for id_ in ids:
            del self.known[id_]
            self._filtered = {}

    def _follow_journal(self, reader: Reader) -> bool:
        changes = reader.folder and changes_since(reader.folder, reader.id, self._last_write)
        if changes:
            self.reread(reader, changes.written)
            if changes.records not in (None, len(self.known)):
                if not (everything := changes_since(reader.folder or "", reader.id, -1)):
                    return False
                self._forget(self.known.keys() - everything.written)
            self._last_write = changes.last
        return bool(changes)

    def _follow_order(self, reader: Reader) -> None:
        """Records are listed as they were added, so any deletion moves the last one we know."""
        while True:
            known = self._order[-1:]
            tail = reader.get(offset=len(self._order) - len(known), limit=PAGE)
            if [each.id for each in tail[: len(known)]] != known:
                break
            self.learn(tail)
            self._order += [each.id for each in tail[len(known) :]]
            if len(tail) < PAGE:
                return
        places, ids = {id_: at for at, id_ in enumerate(self._order)}, reader.ids()
        self._forget(self.known.keys() - ids)
        added, furthest = [], -1
        for id_ in ids:
            # One that has moved back was deleted and added again.
            if places.get(id_, -1) <= furthest or id_ not in self.known:
                added.append(id_)
            furthest = max(furthest, places.get(id_, -1))
        self.reread(reader, added)
        self._order = ids

    def _sweep(self, reader: Reader) -> None:
        """Compares the next page, and goes on for as long as pages have changed."""
        for _ in range(0, len(self._order), PAGE):
            page = reader.get(offset=self._swept, limit=PAGE)
            self._swept = self._swept + PAGE if self._swept + PAGE < len(self._order) else 0
            if not self.learn(page):
                break
        self._swept_at = time.monotonic()

    def _look_up_rare_words(self, reader: Reader, question: Question) -> None:
        written = {
            w: terms(w) for w in telling(question.title).split() if 3 < len(w) <= MAX_WORD_LENGTH
        }
        whole = {word: own[-1] for word, own in written.items() if own}
        holders = self.records.library().frequencies(set(whole.values()))
        rare = sorted((holders.get(term, 0), word) for word, term in whole.items())
        if tests := [{"$contains": word} for n, word in rare[:_MAX_RARE_WORDS] if n <= _RARE]:
            either = {"$or": tests} if tests[1:] else tests[0]
            self.learn(reader.get(where_document=either, limit=2 * _RARE * len(tests)))


@lru_cache(maxsize=8)
def mirror_of(collection_id: str, place: str | None) -> Mirror:
    """A copied folder keeps its collections' ids, so they alone tell nothing apart."""
    return Mirror()
