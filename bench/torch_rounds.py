"""For each byte of its input, runs a round of small PyTorch operators and of training steps.

It prints the nanoseconds that each round took. run_bench starts it with and without the checker.
"""

import sys
import time

import numpy  # noqa: F401 (most programs load NumPy's BLAS too)
import torch


def main() -> None:
    torch.set_num_threads(1)
    vector, batch = torch.ones(8), torch.randn(16, 32)
    layers = torch.nn.Linear(32, 64), torch.nn.ReLU(), torch.nn.Linear(64, 2)
    model = torch.nn.Sequential(*layers)
    optimiser = torch.optim.Adam(model.parameters())
    while sys.stdin.buffer.read(1):
        start = time.perf_counter_ns()
        for _ in range(2500):
            (vector * 2 + vector).relu()
        for _ in range(50):
            optimiser.zero_grad()
            model(batch).square().mean().backward()
            optimiser.step()
        print(time.perf_counter_ns() - start, flush=True)


if __name__ == "__main__":
    main()
