"""How every command opens its model, whole or sharded."""

from typing import TYPE_CHECKING

from streams.cli.models import Opener

if TYPE_CHECKING:
    from athdp import ATHDP

OPENER: "Opener[ATHDP]" = Opener("athdp:ATHDP", "athdp.cluster:ShardedATHDP")
