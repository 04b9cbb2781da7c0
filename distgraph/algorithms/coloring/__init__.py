"""Internal: greedy colouring."""
