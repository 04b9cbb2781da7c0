#!/bin/bash
#BSUB -J distgraph
#BSUB -o distgraph-%J.out
#BSUB -n 8
#BSUB -R "span[ptile=4]"
#BSUB -gpu "num=4"
#BSUB -W 00:30

set -eu
exec mpiexec -n 8 bash -c 'exec python -m distgraph mis edges.parquet -o out/'
