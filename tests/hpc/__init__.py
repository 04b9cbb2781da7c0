"""Tests that need Slurm, MPICH or root. Run them through scripts/with_slurm."""
