"""An ATHDP whose documents are spread over the actors of a Ray cluster."""

from athdp.cluster.model import ShardedATHDP

__all__ = ["ShardedATHDP"]
