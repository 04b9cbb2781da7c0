"""Internal: greedy maximal independent sets."""
