"""Every way that NumPy saves an array reads the same, and outputs behave as files should."""

import io
import itertools
import os
import subprocess

import numpy as np

from harness import DTYPES, CliTest, random_array

COPY = "op index_copy {} index.npy new.npy -o {}"


class Files(CliTest):
    def prepare_copy(self, array):
        """With an empty index, index_copy copies its input."""
        self.save(old=array, index=np.zeros(0, "int64"), new=array[:0])

    def test_versions_byte_orders_and_layouts(self):
        versions = itertools.cycle([(1, 0), (2, 0), (3, 0)])
        for dtype, byte_order, layout in itertools.product(DTYPES, "<>", "CF"):
            with self.subTest(dtype=dtype, byte_order=byte_order, layout=layout):
                array = random_array((4, 3, 2), dtype)
                self.prepare_copy(array)
                stored = array.astype(array.dtype.newbyteorder(byte_order), order=layout)
                with open(self.folder / "old.npy", "wb") as file:
                    np.lib.format.write_array(file, stored, next(versions))
                self.succeed(COPY.format("old.npy", "out.npy"))
                self.assert_same(self.load("out"), array)

    def test_any_nonzero_byte_is_true(self):
        self.prepare_copy(np.array([0, 1, 255], "uint8").view("bool"))
        self.succeed(COPY.format("old.npy", "out.npy"))
        self.assertEqual(self.load("out").view("uint8").tolist(), [0, 1, 1])

    def test_pipes(self):
        array = random_array((300, 100), "float64")
        self.prepare_copy(array)
        output = self.succeed(COPY.format("/dev/stdin", "/dev/stdout"),
                              input=(self.folder / "old.npy").read_bytes())
        self.assert_same(np.load(io.BytesIO(output)), array)

    def test_standard_output_that_is_a_file_is_appended_to(self):
        self.prepare_copy(np.arange(3))
        command = [os.environ["TENSAN"], *COPY.format("old.npy", "/dev/stdout").split()]
        with open(self.folder / "both", "w+b") as file:
            for _ in range(2):
                subprocess.run(command, cwd=self.folder, stdout=file, check=True)
            file.seek(0)
            self.assert_same(np.load(file), np.arange(3))
            self.assert_same(np.load(file), np.arange(3))

    def test_odd_outputs_are_refused(self):
        self.prepare_copy(np.arange(3))
        for output, message in [("-", b"expected a file"), ("absent/../x.npy", b"No such file")]:
            result = self.start(COPY.format("old.npy", output))
            self.assertEqual(result.returncode, 2)
            self.assertIn(message, result.stderr)

    def test_an_input_may_be_the_output_and_have_an_odd_name(self):
        self.prepare_copy(np.arange(3))
        (self.folder / "old.npy").rename(self.folder / "lr=0.1 é.npy")
        self.succeed(COPY.format("'lr=0.1 é.npy'", "'lr=0.1 é.npy'"))
        self.assert_same(self.load("lr=0.1 é"), np.arange(3))

    def test_links_and_permissions_are_kept(self):
        self.prepare_copy(np.arange(3))
        self.save(target=[0])
        (self.folder / "target.npy").chmod(0o640)
        (self.folder / "link.npy").symlink_to("target.npy")
        self.succeed(COPY.format("old.npy", "link.npy"))
        self.assertTrue((self.folder / "link.npy").is_symlink())
        self.assertEqual((self.folder / "target.npy").stat().st_mode & 0o777, 0o640)
        self.assert_same(self.load("target"), np.arange(3))
