# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""What the system tests and the benchmarks share. tests/README.md shows how to use it."""
from .cluster import Cluster
from .fabric import RDMA_CM, Fabric
from .guest import Guest, GuestProcess
from .ibsim import Ibsim
from .kernel import Kernel
from .paths import BUILD, ROOT, WEFT, Unavailable, data_file, program, require, short_folder
from .process import Process, Result, User, free_port, run, wait_until
from .subnet import Subnet, cabling

__all__ = [
    "BUILD", "ROOT", "WEFT", "Cluster", "Fabric", "Guest", "GuestProcess", "Ibsim", "Kernel",
    "Process", "RDMA_CM", "Result", "Subnet", "Unavailable", "User", "cabling", "data_file",
    "free_port", "program", "require", "run", "short_folder", "wait_until",
]
