"""The CPU time and peak memory of a command: `python -m palpilot.bench.cost status RUN`.

It imports almost nothing, since a child's peak counts the size of the process that started it.
"""

import resource
import subprocess
import sys


def megabytes(usage: resource.struct_rusage) -> float:
    return usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


if __name__ == "__main__":
    command = [sys.executable, "-m", "palpilot", *sys.argv[1:]]
    code = subprocess.call(command, stdout=subprocess.DEVNULL)
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"{used.ru_utime + used.ru_stime:.1f} CPU-seconds and {megabytes(used):.0f} MB")
    sys.exit(code)
