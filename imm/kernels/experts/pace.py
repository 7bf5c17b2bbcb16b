"""How fast the gate and the network learn: at full pace, unless the stream has turned into a flood.

Counts forget a flood exactly, and weights cannot. So they all but stand still while the tokens are far more
routine than this stream's usually are. The pace depends on earlier tokens only, and so biases nothing.
"""

import numpy as np

from streams.kernels.arrays import Record, record
from streams.kernels.jit.decorators import kernel

ROUTINE = 0.75  # a token's probability under the mixture, from which on there is little to learn from it
_LATELY, _USUALLY = 48, 100_000  # tokens
_ORDINARY = 0.7  # of the usual share of surprises; with fewer the pace falls steeply

PACE = record(
    steps=np.int64,  # the tokens that were ever learned
    lately=np.float64,  # moving averages of the share of tokens that are not routine
    usually=np.float64,
)


@kernel
def take_step(pace: Record, is_routine: bool) -> float:
    """Count a token, and return the factor from 0 to 1 for its gradient."""
    ratio = min(1.0, (pace.lately + 1e-3) / (_ORDINARY * pace.usually + 1e-3))
    pace.steps += 1
    pace.lately += (int(not is_routine) - pace.lately) / min(_LATELY, pace.steps)
    pace.usually += (int(not is_routine) - pace.usually) / min(_USUALLY, pace.steps)
    return float(ratio * ratio * ratio * ratio)
