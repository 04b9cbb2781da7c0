"""Internal: greedy weighted matching."""
