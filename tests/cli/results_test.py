"""The operators against NumPy."""

import numpy as np

from harness import DTYPES, CliTest, random_array


class Results(CliTest):
    def test_a_threshold_too_small_for_the_dtype_still_beats_zero(self):
        self.save(a=np.array([[0, 1]], "float16"))
        self.succeed("op bipartite_matching a.npy threshold=1e-12 is_ascend=true -o r.npy -o c.npy")
        self.assertEqual(self.load("r").tolist(), [0])

    def test_a_modulus_that_overflows_is_refused(self):
        self.save(a=np.full((2, 2), 3e38 + 3e38j, "complex64"))
        result = self.start("op svd a.npy compute_uv=false -o s.npy")
        self.assertEqual(result.returncode, 2)
        self.assertIn(b"finite", result.stderr)

    def test_ops_lists_names_first(self):
        names = [line.split()[0] for line in self.succeed("ops").decode().splitlines()]
        self.assertEqual((len(names), names[:2]), (90, ["abs", "add"]))

    def test_svd(self):
        for dtype in ["float32", "float64", "complex64", "complex128"]:
            for shape in [(50, 50), (3, 4, 7)]:
                with self.subTest(dtype=dtype, shape=shape):
                    a = random_array(shape, dtype)
                    self.save(a=a)
                    self.succeed("op svd a.npy -o u.npy -o s.npy -o vh.npy")
                    ours = [self.load(name) for name in ["u", "s", "vh"]]
                    theirs = np.linalg.svd(a)
                    self.assertEqual([(x.dtype, x.shape) for x in ours],
                                     [(x.dtype, x.shape) for x in theirs])
                    u, s, vh = ours
                    limit = 50 * np.finfo(dtype).eps * s.max()
                    np.testing.assert_allclose(s, theirs[1], rtol=0, atol=limit)
                    product = u * s[..., None, :] @ vh[..., :s.shape[-1], :]
                    np.testing.assert_allclose(product, a, rtol=0, atol=limit)

    def test_svd_parameters(self):
        a = random_array((5, 2), "float64")
        self.save(a=a)
        self.succeed("op svd a.npy full_matrices=False -o u.npy -o s.npy -o vh.npy")
        self.assertEqual(self.load("u").shape, (5, 2))
        self.succeed("op svd -o s.npy compute_uv=0 a.npy")
        np.testing.assert_allclose(self.load("s"), np.linalg.svd(a, compute_uv=False))

    def test_index_copy(self):
        for dtype in DTYPES:
            with self.subTest(dtype=dtype):
                old, new = np.split(random_array((9, 2, 3), dtype), [6])
                self.save(old=old, index=[4, 1, 4], new=new)
                self.succeed("op index_copy old.npy index.npy new.npy -o out.npy")
                old[[1, 4]] = new[1:]
                self.assert_same(self.load("out"), old)

    def test_bipartite_matching(self):
        for dtype in ["float16", "float32", "float64"]:
            self.save(scores=np.array([[.5, .6], [.1, .2], [.3, .4]], dtype))
            self.succeed("op bipartite_matching scores.npy threshold=1e-12 -o r.npy -o c.npy")
            self.assert_same(self.load("r"), np.array([1, -1, 0], dtype))
            self.assert_same(self.load("c"), np.array([2, 0], dtype))
