"""Internal: what stands behind the public names."""
