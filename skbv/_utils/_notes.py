"""Remarks on a result, with a code by which other modules identify them."""

from collections.abc import Iterable, Sequence
from typing import Self


class Note(str):
    """A message that prints as plain text. Behavior depends on ``code`` alone."""

    code: str

    def __new__(cls, code: str, message: str) -> Self:
        note = super().__new__(cls, message)
        note.code = code
        return note

    def __reduce__(self) -> tuple[type[Self], tuple[str, str]]:
        return type(self), (self.code, str(self))


def find_notes(notes: Iterable[str], code: str) -> list[Note]:
    """Return the notes that have this code."""
    return [note for note in notes if isinstance(note, Note) and note.code == code]


def merge_notes(
    labeled_notes: Sequence[tuple[str, Sequence[str]]], prefix: str
) -> list[str]:
    """Return each note once, prefixed by its labels unless every label has it."""
    labels_by_note: dict[str, dict[str, None]] = {}
    for label, notes in labeled_notes:
        for note in notes:
            labels_by_note.setdefault(note, {})[label] = None
    label_count = len({label for label, _ in labeled_notes})
    merged = []
    for note, labels in labels_by_note.items():
        message = f"{prefix}{', '.join(labels)}: {note}"
        if len(labels) == label_count:
            merged.append(note)
        else:
            merged.append(
                Note(note.code, message) if isinstance(note, Note) else message
            )
    return merged
