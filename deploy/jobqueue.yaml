# dask-jobqueue on Slurm nodes with four GPUs. Copy it to ~/.config/dask/, and start the cluster with
#
#     SLURMCluster(security=True, shared_temp_directory=<a shared folder that only you can read>,
#                  scheduler_options={"dashboard_address": "127.0.0.1:0"})
jobqueue:
  slurm:
    worker-command: dask_cuda.cli
    # As many as the GPUs of a job, or each worker is told that it has the whole job's memory.
    processes: 4
    cores: 32
    memory: 240GB
    walltime: "01:00:00"
    # dask-jobqueue asks for no GPU by itself.
    job-extra-directives: ["--gpus-per-node=4"]
    worker-extra-args: ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
