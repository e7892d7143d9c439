"""Runs a command, then prints its seconds, CPU seconds and peak megabytes as the last line of standard output.

It is a process of its own because Linux counts the peak memory of a parent into that of its child.
"""

import os
import sys
import time

if __name__ == "__main__":
    began = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
    print(f"\n{time.perf_counter() - began} {usage.ru_utime + usage.ru_stime} {usage.ru_maxrss * 1024 / 1e6}")
    sys.exit(os.waitstatus_to_exitcode(status))
