"""Bad input names its cause, exits with 2, and leaves the folder exactly as it was."""

import os
import resource
import struct
import subprocess

import numpy as np

from harness import CliTest

VALUES = "op svd a.npy compute_uv=false -o kept.npy"


def npy(shape, length=None):
    header = f"{{'descr': '<f8', 'fortran_order': False, 'shape': {shape}}}\n".encode()
    return b"\x93NUMPY\2\0" + struct.pack("<I", length or len(header)) + header


class BadInput(CliTest):
    def setUp(self):
        super().setUp()
        self.save(a=np.eye(3), kept=[1, 2, 3])

    def refuse(self, arguments, cause, **options):
        def contents():
            return {path.name: path.read_bytes() for path in self.folder.iterdir()}

        with self.subTest(arguments=arguments, cause=cause):
            before = contents()
            result = self.start(arguments, **options)
            self.assertEqual(result.returncode, 2, result.stderr)
            self.assertIn(cause, result.stderr.decode())
            self.assertEqual(contents(), before)

    def refuse_file(self, contents, cause):
        (self.folder / "a.npy").write_bytes(contents)
        self.refuse(VALUES, "'a.npy': " + cause)

    def test_damaged_files(self):
        good = (self.folder / "a.npy").read_bytes()
        self.refuse_file(b"", "the file is empty")
        for length in [3, 7, 9, 60]:
            self.refuse_file(good[:length], "truncated header")
        self.refuse_file(good[:-1], "truncated data for float64(3, 3): expected 72 bytes, got 71")
        self.refuse_file(b"1,2\n3,4\n", "not a .npy file")
        self.refuse_file(b"PK\3\4....", "this is a .npz archive")
        self.refuse_file(good[:6] + b"\4" + good[7:], "format version 4.0")
        self.refuse_file(npy((1, 1), length=2**32 - 1), "oversized header")
        self.refuse("op svd absent.npy -o kept.npy", "No such file")
        self.refuse("op svd . -o kept.npy", "Is a directory")

    def test_sizes(self):
        self.refuse_file(npy((2**32, 2**32)),
                         "the size of shape (4294967296, 4294967296) overflows")
        self.refuse_file(npy((2**31, 2**31)), "the size in bytes")
        self.refuse_file(npy((2**20, 2**20)), "truncated data")
        self.refuse_file(npy((1,) * 33), "rank 33")
        (self.folder / "a.npy").write_bytes(npy((2**28, 0)))
        self.refuse("op svd a.npy -o kept.npy -o s.npy -o vh.npy", "overflows LAPACK's")
        self.refuse("op pad a.npy pad_width=100000 -o kept.npy", "out of memory")

    def test_unsupported_arrays(self):
        for array, cause in [(np.array([{}, None]), "object arrays"),
                             (np.zeros(2, "i4,f4"), "structured arrays"),
                             (np.zeros(2, "int16"), "dtype int16"),
                             (np.eye(2, dtype="int64"), "svd: expected the dtype of a"),
                             (np.zeros(2), "svd: expected a to have at least 2 axes"),
                             (np.full((2, 2), np.inf), "svd: expected a to be finite")]:
            self.save(a=array)
            self.refuse(VALUES, cause)

    def test_index_out_of_range(self):
        self.save(index=[0, 1, 3])
        self.refuse("op index_copy a.npy index.npy a.npy -o kept.npy", "index[2] is 3")

    def test_usage(self):
        self.refuse("", "tensan [OPTIONS]")
        self.refuse("opp", "unknown command 'opp'")
        self.refuse("op", "name is required")
        self.refuse("op svdd a.npy -o out.npy", "did you mean 'svd'?")
        self.refuse(VALUES + " --fast", "--fast")
        self.refuse(VALUES + " full_matrix=0", "did you mean 'full_matrices'?")
        self.refuse(VALUES + " full_matrices=maybe", "true or false, got 'maybe'")
        self.refuse("op svd a.npy -o kept.npy", "3 outputs (u, s, vh), got 1")
        self.refuse("op bipartite_matching a.npy -o r.npy -o c.npy", "threshold is required")
        self.refuse(VALUES, "unknown option 'speed'",
                    env={**os.environ, "TENSAN_OPTIONS": "speed=1"})

    def test_one_bad_output_spoils_none(self):
        run = "op svd a.npy -o kept.npy -o s.npy -o "
        self.refuse(run + "absent/vh.npy", "'absent/vh.npy': cannot write")
        self.refuse(run + ".", "Is a directory")
        self.refuse(run + "./s.npy", "named as an output twice")
        self.refuse(run + "/dev/full", "No space left")

    def test_a_killed_run_leaves_nothing(self):
        self.save(a=np.eye(300))
        before = sorted(self.folder.iterdir())
        arguments = "op svd a.npy -o kept.npy -o s.npy -o /dev/stdout".split()
        with subprocess.Popen([os.environ["TENSAN"], *arguments], cwd=self.folder,
                              stdout=subprocess.PIPE) as process:
            process.stdout.read(1)  # The rest does not fit in the pipe.
            process.kill()
        self.assertEqual(sorted(self.folder.iterdir()), before)
        self.assertEqual(self.load("kept").tolist(), [1, 2, 3])

    def test_a_write_that_stops_halfway(self):
        self.save(a=np.eye(100))
        # The limit would also cut short a coverage profile, which later processes share.
        self.refuse("op svd a.npy -o kept.npy -o s.npy -o vh.npy", "File too large",
                    env={**os.environ, "LLVM_PROFILE_FILE": os.devnull},
                    preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20000, 20000)))
