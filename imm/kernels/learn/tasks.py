"""Tasks: what to do to one stretch of the history. Python lists them, and `job.run_job` carries them out."""

from typing import NamedTuple, Self

import numpy as np

from imm.kernels.tree.layout import LEAD, START
from streams.kernels.arrays import Array, record

# An opcode is a set of these bits. Each token goes through WRITE, UNSEAT, SEAT and WIPE in this order.
WRITE = 1  # copy words from the batch into the history
UNSEAT = 2  # take the tokens out of the tree
SEAT = 4  # put them into the tree
WIPE = 8  # take the words out of the history, once the whole stretch is unseated
NEW = 16  # with SEAT: the tokens are scored, and train the mixture
RESAMPLE = UNSEAT | SEAT
ADMIT = SEAT | NEW
LEARN = WRITE | ADMIT
ERASE = UNSEAT | WIPE


class Task(NamedTuple):
    """It covers `length` positions from `place`. Only WRITE reads the other fields.

    WRITE fills the positions with the batch's tokens from `first` to `stop` and then END. Unless `marker` is
    0, it goes into the LEAD positions before them.
    """

    opcode: int
    place: int
    length: int
    first: int = 0
    stop: int = 0
    marker: int = 0

    @classmethod
    def begin_message(cls, place: int, marker: int) -> Self:
        return cls(LEARN, place, 0, marker=marker)

    @classmethod
    def erase_message(cls, place: int, length: int) -> Self:
        return cls(ERASE, place - LEAD, length + LEAD)

    @staticmethod
    def write_messages(firsts: Array, stops: Array, top: int) -> Array:
        """TASK records that write these stretches of a batch's tokens as whole messages, from `top` on."""
        lengths = stops - firsts + 1
        places = top + np.cumsum(lengths + LEAD) - lengths
        fields = np.broadcast_arrays(WRITE, places, lengths, firsts, stops, START)
        return np.column_stack(fields).view(TASK)[:, 0]


TASK = record(**dict.fromkeys(Task._fields, np.int64))
