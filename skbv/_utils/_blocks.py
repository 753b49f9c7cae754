"""Cut rows into blocks, so that work on them fits in the cache or in memory."""

from collections.abc import Iterator


def iter_blocks(
    length: int, width: int, max_elements: int, min_rows: int = 1
) -> Iterator[slice]:
    """Cut ``length`` rows of ``width`` elements into bounded blocks."""
    step = max(max_elements // max(width, 1), min_rows)
    return (slice(start, min(start + step, length)) for start in range(0, length, step))
