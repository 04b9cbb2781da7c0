"""Internal: where arrays live and kernels run."""
