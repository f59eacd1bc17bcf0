"""A Dask cluster on loopback, whose workers are processes with homes of their own."""

import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import distributed


class Cluster(ExitStack):
    def __init__(self, folder: Path, security=None):
        super().__init__()
        self._folder, self.workers = folder, []
        scheduler = distributed.LocalCluster(
            n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0", processes=True, security=security
        )
        self.address = self.enter_context(scheduler).scheduler_address
        self._scheduler = scheduler

    def home(self, number):
        return self._folder / f"worker-{number}"

    def add_workers(self, count, **variables):
        """Returns once they have joined."""
        command = [sys.executable, "-m", "distributed.cli.dask_worker", self.address, "--host", "127.0.0.1"]
        command += ["--nthreads", "1", "--no-nanny", "--no-dashboard", "--memory-limit", "0"]
        command += ["--local-directory", str(self._folder), "--dashboard-address", "127.0.0.1:0"]
        for _ in range(count):
            own = {"ASSAY_HOME": str(self.home(len(self.workers))), **variables}
            worker = subprocess.Popen(command, env=os.environ | own, stderr=subprocess.DEVNULL)
            self.callback(worker.wait)
            self.callback(worker.kill)
            self.workers.append(worker)
        self._scheduler.wait_for_workers(sum(worker.poll() is None for worker in self.workers), timeout=120)
        return self
