# expect fork spawn forkserver subprocess loader: nothing
# The usual ways of starting workers, after the parent has used its pools.
import multiprocessing
import subprocess
import sys

import numpy as np


def trace_of_square(size):
    return int(np.trace(np.ones((size, size)) @ np.ones((size, size))))


def load():
    import torch
    torch.set_num_threads(2)
    samples = torch.ones(8, 100_000).double()
    loader = torch.utils.data.DataLoader(samples, batch_size=2, num_workers=2)
    assert sum(float(batch.sum()) for batch in loader) == 800_000


if __name__ == "__main__":
    assert trace_of_square(300) == 90000
    if sys.argv[1] == "loader":
        load()
    elif sys.argv[1] == "subprocess":
        assert subprocess.check_output(["echo", "plain"]) == b"plain\n"
        assert subprocess.check_output("echo forked", shell=True, preexec_fn=int) == b"forked\n"
    else:
        with multiprocessing.get_context(sys.argv[1]).Pool(2) as pool:
            assert pool.map(trace_of_square, [200, 300]) == [40000, 90000]
