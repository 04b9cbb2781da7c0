"""Internal: blocks, ghosts, partitioning and ids."""
