"""The benchmark driver that `run` starts."""
