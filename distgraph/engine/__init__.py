"""Internal: the round loop, the coordinator and the exchange between workers."""
