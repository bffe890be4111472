"""The peers' memory."""


def peak_mib() -> float:
    """getrusage would give the benchmark's own peak where that is higher, since it outlasts exec."""
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM:")) / 1024
