"""Writing a draft that reads well: each proposed word is judged, and a dead end is taken back.

A word is refused if it breaks one of the caller's limits, or if it has a fault: it closes what is not open,
ends the message while something is, or repeats the draft. Text that goes as a held message does has no fault.
Where every follower is refused, the draft steps back, further each time. When that does not help, it puts up
with a fault, or else backs off to a shorter context.
"""

from typing import NamedTuple

import numpy as np

from imm.kernels.blend import Blend
from imm.kernels.generate.brackets import is_letter, read_byte
from imm.kernels.generate.followers import draw_follower
from imm.kernels.query.occurrences import WHOLE, Occurrences, best_match, is_copy
from imm.kernels.spacing import UNKNOWN_GAP, Spacing
from imm.kernels.tree.layout import LONGEST_ORDER, Tree
from imm.kernels.tree.prefetch import prefetch_context
from streams.kernels.arrays import Array, Record, record
from streams.kernels.batch import END_WORD, UNKNOWN_WORD
from streams.kernels.jit.decorators import entry, kernel, subroutine
from streams.kernels.lexicon import Lexicon, letter

CONTEXT = 12  # what the tokens of a long enough context are worth together
# How a kind of token is read: the worth of a word, of a punctuation mark and of a single wide character;
# how many tokens beyond such a context have a say in a draw; and the byte that goes between two tokens if
# their gap is unknown, or 0.
STYLE = record(word=np.int64, mark=np.int64, wide=np.int64, beyond=np.int64, between=np.int64)
# What holds after the word at one position. `match` is that word in the history after the same word or more,
# and `source` is the same if that message begins just like the draft. Either may be 0.
NOTE = record(opened=np.int64, tail=np.int64, match=np.int32, source=np.int32, gap=np.int32)
PROGRESS = record(
    first=np.int64,  # the position of the first word that was drawn
    floor=np.int64,  # the draft never steps back beyond it
    position=np.int64,
    depth=np.int64,  # of the context there
    horizon=np.int64,  # the tokens that have a say
    trust=np.float64,  # see `draw_follower`
    is_sampling=np.bool_,  # it draws at random, and need not follow a source to its end
    blocked=np.int64,  # `barred` begins with so many words that are barred everywhere,
    barred=np.int64,  # and goes on to here with those that were refused at this position
    has_fault=np.bool_,  # one of those had only a fault
    forgives=np.bool_,
    backs_off=np.bool_,
    dead_end=np.int64,  # the furthest so far
    failures=np.int64,  # to get past it
    retreats=np.int64,
)
_MOST_FAILURES, _MOST_RETREATS = 10, 60  # at one dead end; in all, with one more for every four words
_LOOP_REACH = 512  # tokens
_GLANCE, _SEARCH = 3, 256  # occurrences that are looked at for a gap, and for a source


class Draft(NamedTuple):
    words: Array
    notes: Array  # for each position
    barred: Array
    progress: Array


class Texts(NamedTuple):
    """All that a model knows about how its words are written."""

    spellings: Lexicon  # empty if its ids have none
    spacing: Spacing
    occurrences: Occurrences
    style: Array


@kernel
def _length(lexicon: Lexicon, word: int) -> int:
    return int(lexicon.words.cells[word].length) if word < len(lexicon.words.cells) else 0


@kernel
def _context_depth(texts: Texts, words: Array, position: int) -> int:
    style, depth, worth = texts.style[0], 0, 0
    while worth < CONTEXT:
        depth += 1
        word = words[position - depth]
        if word <= UNKNOWN_WORD:
            break
        length = _length(texts.spellings, word)
        initial = int(np.int64(texts.spellings.words.cells[word].head & np.uint64(0xFF))) if length else 0
        if length == 3 and initial >= 0xE0:
            worth += style.wide
        else:
            worth += style.mark if length == 1 and not is_letter(initial) else style.word
    return depth


@kernel
def _read_word(lexicon: Lexicon, word: int, note: Record) -> bool:
    opened, tail, is_stray = note.opened, note.tail, False
    for offset in range(_length(lexicon, word)):
        opened, tail, stray = read_byte(opened, tail, letter(lexicon, word, offset))
        is_stray |= stray
    note.opened, note.tail = opened, tail
    return is_stray


@kernel
def _find_match(texts: Texts, draft: Draft, position: int) -> None:
    before, note, occurrences = draft.notes[position - 1], draft.notes[position], texts.occurrences
    is_sampling, may_be_whole = (
        draft.progress[0].is_sampling,
        before.source > 0 or draft.words[position - 1] < 0,
    )
    note.match, note.source = before.match + 1, 0
    goes_on = (
        1 < note.match < len(occurrences.history) and occurrences.history[note.match] == draft.words[position]
    )
    if goes_on and is_sampling:  # a search is slow, and would seldom change the gap
        note.source = note.match if before.source else 0
    elif may_be_whole or len(texts.spacing.gaps):
        whole = note.match if goes_on and before.source else 0
        patience = _GLANCE if is_sampling else _SEARCH if may_be_whole and not whole else 3 * _GLANCE
        note.match, length = best_match(
            occurrences, texts.spacing.gaps, draft.words, position, whole, patience
        )
        note.source = note.match if may_be_whole and length == WHOLE else 0
    else:
        note.match = 0


@subroutine
def _take_note(texts: Texts, draft: Draft, position: int) -> bool:
    """Fill in the note of the word at this position. True if it has a bracket or a quote out of place."""
    before, note, word = draft.notes[position - 1], draft.notes[position], draft.words[position]
    _find_match(texts, draft, position)
    note.opened, note.tail = before.opened, before.tail
    note.gap = texts.spacing.gaps[note.match] if note.match and len(texts.spacing.gaps) else UNKNOWN_GAP
    if note.gap != UNKNOWN_GAP:
        _read_word(texts.spacing.lexicon, note.gap, note)
    elif texts.style[0].between:
        note.opened, note.tail, _ = read_byte(note.opened, note.tail, texts.style[0].between)
    return _read_word(texts.spellings, word, note)


@kernel
def _repeats(words: Array, position: int, length: int) -> bool:
    for other in range(max(length, position - _LOOP_REACH), position):
        if words[other] == words[position]:
            back = 1
            while back < length and words[other - back] == words[position - back]:
                back += 1
            if back == length:
                return True
    return False


@kernel
def _move(texts: Texts, draft: Draft, position: int) -> None:
    progress = draft.progress[0]
    progress.position, progress.depth = position, _context_depth(texts, draft.words, position)
    progress.horizon = progress.depth + texts.style[0].beyond if progress.is_sampling else LONGEST_ORDER
    progress.barred = progress.blocked
    progress.has_fault = progress.forgives = progress.backs_off = False


@subroutine
def _leave_dead_end(texts: Texts, draft: Draft) -> bool:
    """False if there is no way on."""
    progress = draft.progress[0]
    position = int(progress.position)
    if position > progress.dead_end:
        progress.dead_end, progress.failures = position, 0
    has_patience = progress.retreats < _MOST_RETREATS + (position - progress.floor) // 4
    if (
        has_patience
        and progress.failures < _MOST_FAILURES
        and position > progress.floor
        and progress.is_sampling
    ):
        progress.failures, progress.retreats = progress.failures + 1, progress.retreats + 1
        position = max(int(progress.floor), position - (1 << min(progress.failures, 7)))
        while progress.retreats % 3 == 0 and position > progress.floor and draft.notes[position - 1].opened:
            position -= 1  # now and then, it gives up on what it has opened
        _move(texts, draft, position)
    elif progress.has_fault:
        backs_off = progress.backs_off
        _move(texts, draft, position)
        progress.forgives, progress.backs_off = True, backs_off
    elif progress.backs_off:
        return False
    else:
        progress.backs_off = True
    return True


@kernel
def _is_allowed(texts: Texts, draft: Draft, options: Record, position: int) -> bool:
    if draft.words[position] == END_WORD:
        return bool(position - draft.progress[0].first >= options.min_tokens)
    return not (options.max_copy and is_copy(texts.occurrences, draft.words, position, options.max_copy + 1))


@kernel
def _is_barred(draft: Draft, word: int) -> bool:
    is_barred = False
    for other in draft.barred[: draft.progress[0].barred]:
        is_barred |= other == word
    return is_barred


@subroutine
def judge(texts: Texts, draft: Draft, option: Array, word: int) -> bool:
    """Take or refuse the proposal for the current position, which may be UNKNOWN_WORD. True once it ends."""
    options, progress, words = option[0], draft.progress[0], draft.words
    position = int(progress.position)
    if word == UNKNOWN_WORD:
        if _leave_dead_end(texts, draft):
            return False
        words[position] = END_WORD
        _take_note(texts, draft, position)
        return True
    words[position] = word
    is_stray, note = _take_note(texts, draft, position), draft.notes[position]
    source = draft.notes[position - 1].source
    if source and not (progress.is_sampling or note.source) and source + 1 < len(texts.occurrences.history):
        written = texts.occurrences.history[source + 1]  # the tree has not looked back far enough
        if written >= END_WORD and not _is_barred(draft, written):
            word = words[position] = written
            is_stray = _take_note(texts, draft, position)
    if _is_allowed(texts, draft, options, position):
        is_unclosed = word == END_WORD and note.opened != 0
        if (
            note.source
            or progress.forgives
            or not (is_stray or is_unclosed or _repeats(words, position, 2 * progress.depth + 1))
        ):
            if word != END_WORD:
                _move(texts, draft, position + 1)
            return word == END_WORD
        progress.has_fault = True
        if is_unclosed and progress.is_sampling:  # to write on would seldom close it
            return not _leave_dead_end(texts, draft)
    draft.barred[progress.barred] = word
    progress.barred += 1
    return False


@subroutine
def begin(texts: Texts, draft: Draft, prompt: bytes, first: int, floor: int) -> None:
    """Read the prompt's bytes, whose words end at `first`, and the words from there to `floor`."""
    note, progress = draft.notes[first - 1], draft.progress[0]
    note.opened = note.tail = note.match = note.source = 0
    for byte in prompt:
        note.opened, note.tail, _ = read_byte(note.opened, note.tail, byte)
    if draft.words[first - 1] > 0:
        match, length = best_match(texts.occurrences, texts.spacing.gaps, draft.words, first - 1, 0, _SEARCH)
        note.match, note.source = match, match if length == WHOLE else 0
    for position in range(first, floor):
        _take_note(texts, draft, position)
    progress.first, progress.floor, progress.dead_end, progress.retreats = first, floor, 0, 0
    _move(texts, draft, floor)


begin_draft, judge_word = entry(begin), entry(judge)  # the same, for Python to call


@entry
def write_draft(
    tree: Tree,
    blend: Blend,
    texts: Texts,
    draft: Draft,
    prompt: bytes,
    first: int,
    floor: int,
    stop: int,
    option: Array,
    factors: Array,
    random: Array,
) -> int:
    """`begin`, and draw up to `stop` or the end of the message. Return where it stopped."""
    begin(texts, draft, prompt, first, floor)
    progress = draft.progress[0]
    while progress.position < stop:
        barred = draft.barred[: progress.barred]
        word = draw_follower(tree, blend, draft.words, draft.progress, option, barred, factors, random)
        draft.words[progress.position] = word
        prefetch_context(tree, draft.words, progress.position + 1)
        if judge(texts, draft, option, word):
            break
    return int(progress.position)


@entry
def match_gaps(occurrences: Occurrences, gaps: Array, words: Array, positions: Array, found: Array) -> None:
    """Give each of these words the gap of its longest match, for a draft that is written on another host."""
    for position in positions:
        found[position] = gaps[best_match(occurrences, gaps, words, position, 0, _SEARCH)[0]]


@kernel
def _spell(lexicon: Lexicon, word: int, text: Array, length: int) -> int:
    size = _length(lexicon, word)
    for offset in range(size if length + size <= len(text) else 0):
        text[length + offset] = letter(lexicon, word, offset)
    return length + size


@entry
def spell_draft(spellings: Lexicon, gaps: Lexicon, draft: Draft, start: int, stop: int, text: Array) -> int:
    """Write each word behind its gap. Return the length, even if `text` is short; -1 for an unknown gap."""
    length = 0
    for position in range(start, stop):
        if draft.notes[position].gap == UNKNOWN_GAP and draft.words[position] != END_WORD:
            return -1
        length = _spell(gaps, draft.notes[position].gap, text, length)
        length = _spell(spellings, draft.words[position], text, length)
    return length
