"""One allocation is one cluster, under a real Slurm and a real mpiexec."""

import json
import sys

from tests.hpc.conftest import DISTGRAPH, JOB

MATCH_IN_SCRIPT = 'dg.match("edges.csv").write("out.csv")'


def script(site, *lines):
    body = "".join(f"    {line}\n" for line in lines)
    (site.folder / "job.py").write_text(
        f'import os, distgraph as dg\nif __name__ == "__main__":\n{body}'
    )
    return [sys.executable, "job.py"]


def test_srun(site):
    with_progress = [word for word in JOB if word != "--quiet"]
    out, err = site.run("srun", "-n", 3, *DISTGRAPH, *with_progress)
    stages = [line.split()[3].rstrip(":") for line in err.splitlines()]
    assert (json.loads(out)["workers"], stages.count("writing"), stages[0]) == (3, 1, "loading")
    assert set(stages) <= {"loading", "solving", "verifying", "writing"}
    site.assert_right_and_tidy()


def test_mpiexec(site):
    out, err = site.run("mpiexec", "-n", 4, *DISTGRAPH, *JOB, "--protocol", "tcp")
    assert (json.loads(out)["workers"], err) == (4, "")
    site.assert_right_and_tidy()


def test_submit_and_wait(site):
    site.run(
        *DISTGRAPH,
        "submit",
        "--nodes",
        1,
        "--workers-per-node",
        2,
        "--time",
        5,
        "--wait",
        "--",
        *JOB,
    )
    (log,) = site.folder.glob("distgraph-*.out")
    assert json.loads(log.read_text())["workers"] == 2
    site.assert_right_and_tidy()


def test_the_job_s_status_is_the_command_s_and_only_rank_0_prints(site):
    request = ["--nodes", 1, "--workers-per-node", 2, "--wait"]
    site.run(*DISTGRAPH, "submit", *request, "--", "mis", "absent.csv", status=2)
    (log,) = site.folder.glob("distgraph-*.out")
    assert log.read_text().count("absent.csv: no such file") == 1


def test_each_task_sees_its_own_gpu_and_a_killed_worker_is_survived(site):
    command = script(
        site,
        "with dg.start_cluster() as client:",
        "    print(sorted(client.run(os.getenv, 'CUDA_VISIBLE_DEVICES').values()))",
        "    graph = dg.load('edges.csv')",
        "    os.kill(min(client.run(os.getpid).items())[1], 9)",
        "    dg.match(graph).write('out.csv')",
    )
    site.run(*DISTGRAPH, "submit", "--nodes", 1, "--gpus-per-node", 2, "--wait", "--", *command)
    (log,) = site.folder.glob("distgraph-*.out")
    assert "['0', '1']" in log.read_text()
    site.assert_right_and_tidy()


def test_a_lone_process_in_a_batch_script_and_standalone_tasks_wait_for_nobody(site):
    lone = " ".join([*DISTGRAPH, *JOB])
    site.run("sbatch", "--wait", "-n", 3, "-o", "log", "--wrap", lone)
    assert json.loads((site.folder / "log").read_text())["workers"] == 1
    out, _ = site.run("srun", "-n", 2, *DISTGRAPH, "mis", "edges.csv", "--json", "--standalone")
    assert [json.loads(line)["workers"] for line in out.splitlines()] == [1, 1]


def test_dask_jobqueue(site):
    command = script(
        site,
        "from dask_jobqueue import SLURMCluster",
        "from distributed import Client",
        "local = {'host': '127.0.0.1', 'dashboard_address': '127.0.0.1:0'}",
        "options = {'security': True, 'shared_temp_directory': '.', 'scheduler_options': local}",
        "cluster = SLURMCluster(n_workers=2, cores=1, memory='2GB', **options)",
        "with cluster, Client(cluster) as client:",
        "    client.wait_for_workers(2, timeout=120)",
        f"    {MATCH_IN_SCRIPT}",
    )
    process = site.start(*command)
    assert process.communicate(timeout=240) and process.returncode == 0
    site.assert_right_and_tidy()
