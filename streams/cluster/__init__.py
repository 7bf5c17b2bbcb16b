"""Models whose state is spread over the actors of a Ray cluster."""

from streams.runtime.extras import extra

with extra("ray"):
    from streams.cluster.checkpoint import ShardedCheckpoint
    from streams.cluster.connection import ClusterError, connect
    from streams.cluster.group import ShardGroup
    from streams.cluster.host import Shard
    from streams.cluster.model import ShardedModel

__all__ = ["ClusterError", "Shard", "ShardGroup", "ShardedCheckpoint", "ShardedModel", "connect"]
