"""Internal: one folder an algorithm, and what they share."""
