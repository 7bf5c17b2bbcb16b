"""What has changed between two versions of some rows, and bringing a third version up to date."""

import numpy as np

from athdp.kernels.banquet.state import Banquet
from athdp.kernels.banquet.topic_counts import cells_to_grow, drop_if_empty, find_or_add
from athdp.kernels.banquet.topics import choose_spare
from streams.kernels.arrays import LONGEST_ARRAY, Array, record
from streams.kernels.batch import Batch
from streams.kernels.jit.decorators import entry
from streams.kernels.lexicon import Lexicon, drop_use, use_word
from streams.kernels.pool import Pool, pool_room

CHANGE = record(row=np.int32, topic=np.int32, count=np.int32)  # the count is added, and may be negative


@entry
def list_changes(old_cells: Array, old_rows: Array, cells: Array, rows: Array, changes: Array) -> int:
    """Write the changes by row and topic, and return their number. `rows` may have more than `old_rows`."""
    count = 0
    for number in range(len(rows)):
        new, new_stop, old, old_stop = int(rows[number].start), int(rows[number].length), 0, 0
        if number < len(old_rows):
            old, old_stop = int(old_rows[number].start), int(old_rows[number].length)
        new_stop, old_stop = new + new_stop, old + old_stop
        while old < old_stop or new < new_stop:
            # Two sorted rows are merged without branches. One that has run out reads cell 0, and is ignored.
            before = old_cells[np.uint64(old * (old < old_stop))]
            after = cells[np.uint64(new * (new < new_stop))]
            old_topic = np.int64(before.topic) if old < old_stop else LONGEST_ARRAY
            new_topic = np.int64(after.topic) if new < new_stop else LONGEST_ARRAY
            was, now, change = int(old_topic <= new_topic), int(new_topic <= old_topic), changes[count]
            change.row, change.topic = number, min(old_topic, new_topic)
            change.count = now * after.count - was * before.count
            count += int(change.count != 0)
            old, new = old + was, new + now
    return count


@entry
def add_changes(dishes: Pool, rows: Array, changes: Array) -> int:
    """Apply changes, and return how many there was room for. Sorted by row and topic, they are quickest."""
    offset = 0
    for i in range(len(changes)):
        change, row = changes[i], rows[changes[i].row]
        if not i or change.row != changes[i - 1].row or change.topic <= changes[i - 1].topic:
            offset = 0
        while offset < row.length and dishes.cells[row.start + offset].topic < change.topic:
            offset += 1
        cell = row.start + offset
        if offset == row.length or dishes.cells[cell].topic != change.topic:
            if pool_room(dishes) < cells_to_grow(row):
                return i
            cell = find_or_add(dishes, row, change.topic)
        dishes.cells[cell].count += change.count
        drop_if_empty(dishes, row, cell)
    return len(changes)


@entry
def settle_topics(banquet: Banquet) -> None:
    """Close the topics that have no tokens, and choose a spare. Call it after adding other shards' counts."""
    for slot in range(len(banquet.topic_ids)):
        if not banquet.topic_tokens[slot]:
            banquet.topic_ids[slot] = 0
    banquet.status[0].width = len(banquet.topic_ids)
    choose_spare(banquet)


@entry
def add_uses(lexicon: Lexicon, batch: Batch, uses: Array, words: Array) -> None:
    """Count more or fewer uses of each of the batch's tokens, and write the number that it has or had."""
    for i in range(len(words)):
        words[i] = use_word(lexicon, batch.text, batch.tokens[i])
        lexicon.words.cells[words[i]].uses += uses[i]
        drop_use(lexicon, words[i])
