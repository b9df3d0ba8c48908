"""The embedded server's default settings, fitted to the machine. Durability is left as PostgreSQL has it: on."""

import os
from contextlib import suppress
from pathlib import Path

MEGABYTE = 1024 * 1024
CONTAINER_MEMORY_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))


def configuration() -> str:
    """The settings, as the text of a PostgreSQL configuration file."""
    cores = os.process_cpu_count() or 1
    settings = {
        # Compiling a scoring query takes longer than running it.
        "jit": "off",
        "shared_buffers": f"{min(max(_memory() // 8 // MEGABYTE, 128), 2048)}MB",
        "max_wal_size": "4GB",
        "max_worker_processes": cores + 8,
        "max_parallel_workers": cores,
        # The leader of a parallel query works too.
        "max_parallel_workers_per_gather": cores - 1,
        "max_parallel_maintenance_workers": cores - 1,
        # Classifying is costly for its size: a table of a few thousand short texts is worth every core.
        "min_parallel_table_scan_size": "16kB",
        # Docker's /dev/shm holds 64 MB, and systemd removes a user's POSIX and System V memory at log-out.
        # Files in the data folder have neither problem, and are used only once the reserve is taken.
        "dynamic_shared_memory_type": "mmap",
        "min_dynamic_shared_memory": "64MB",
        # Errors, their details and statements can all quote documents. This level is above ERROR.
        "log_min_messages": "log",
        "log_min_error_statement": "panic",
        "log_error_verbosity": "terse",
        "log_checkpoints": "off",
    }
    lines = [f"{name} = '{value}'\n" for name, value in settings.items()]
    return "# nbsql rewrites this file at each start. Override it with ALTER SYSTEM.\n" + "".join(lines)


def _memory() -> int:
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    for limit in CONTAINER_MEMORY_LIMITS:
        with suppress(OSError, ValueError):  # no such file, or "max"
            memory = min(memory, int(limit.read_text()))
    return memory
