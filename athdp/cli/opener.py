"""How every command opens its model, whole or sharded."""

from athdp import ATHDP
from streams.cli.models import Opener

OPENER = Opener(ATHDP, "athdp.cluster:ShardedATHDP")
