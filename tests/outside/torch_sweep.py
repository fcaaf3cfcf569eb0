"""Calls each function of torch.linalg on small and empty shapes, and prints what became of each."""

import itertools

import torch
from torch import linalg

SIDES = [0, 1, 2, 3, 5, 8, 26, 40]
DTYPES = [torch.float32, torch.float64, torch.complex64, torch.complex128]


def definite(a):
    return a @ a.mH + torch.eye(a.shape[-2], dtype=a.dtype)


def calls(a, b):
    """`b` has as many rows as `a`."""
    square = definite(a)
    yield from (lambda f=f: f(a) for f in (linalg.svd, linalg.svdvals, linalg.pinv, linalg.lu))
    yield from (lambda f=f: f(a) for f in (linalg.matrix_rank, linalg.cond, linalg.lu_factor_ex))
    yield lambda: linalg.svd(a, full_matrices=False)
    yield from (lambda mode=mode: linalg.qr(a, mode) for mode in ("reduced", "complete", "r"))
    yield from (lambda p=p: linalg.matrix_norm(a, p) for p in ("nuc", 2))
    for driver in "gels", "gelsy", "gelsd", "gelss":
        yield lambda: linalg.lstsq(a, b, driver=driver)
    yield lambda: linalg.householder_product(*torch.geqrf(a))
    yield lambda: torch.ormqr(*torch.geqrf(a), b)
    yield lambda: torch.ormqr(*torch.geqrf(a), b.mH, left=False, transpose=True)
    yield lambda: (a.mH @ b, b.mH @ a, linalg.vecdot(a, a), linalg.multi_dot([a.mT, b, b.mT]))
    for f in linalg.eig, linalg.eigvals, linalg.inv, linalg.slogdet, linalg.matrix_exp:
        yield lambda: f(square + a @ a.mT.flip(-1))
    for upper in False, True:
        uplo = "U" if upper else "L"
        yield lambda: (linalg.eigh(square, uplo), linalg.eigvalsh(square, uplo))
        yield lambda: torch.cholesky_solve(b, linalg.cholesky(square, upper=upper), upper=upper)
        yield lambda: torch.cholesky_inverse(linalg.cholesky(square, upper=upper), upper=upper)
        yield lambda: linalg.solve_triangular(square, b, upper=upper, unitriangular=upper)
        yield lambda: linalg.solve(square, b.mH if upper else b, left=not upper)
        yield lambda: linalg.lu_solve(*linalg.lu_factor(square), b, adjoint=upper)
        yield lambda: linalg.ldl_solve(
            *linalg.ldl_factor(square, hermitian=upper), b, hermitian=upper
        )


def main():
    torch.manual_seed(0)
    for dtype, batch, m, n in itertools.product(DTYPES, [(), (0,), (3,)], SIDES, SIDES):
        for columns in 0, 2:
            a = torch.randn(*batch, m, n, dtype=dtype)
            outcomes = ""
            for call in calls(a, torch.randn(*batch, m, columns, dtype=dtype)):
                try:
                    call()
                    outcomes += "."
                except (RuntimeError, IndexError):
                    outcomes += "x"
            print(dtype, batch, m, n, columns, outcomes)


if __name__ == "__main__":
    main()
