#!/bin/bash
#PBS -N distgraph -V -j oe
#PBS -l select=2:ncpus=4:mpiprocs=4:ngpus=4
#PBS -l place=scatter
#PBS -l walltime=00:30:00

set -eu
cd "$PBS_O_WORKDIR"
exec mpiexec -n 8 bash -c 'exec python -m distgraph mis edges.parquet -o out/'
