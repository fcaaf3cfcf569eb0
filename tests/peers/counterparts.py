"""What NumPy or PyTorch gives for each operator.

A counterpart takes the operator's inputs and parameters under their names, and returns its outputs.
"""

import numpy as np
import torch
import torch.nn.functional as F

# Neither library has these. tests/ops holds them to values that are worked out from their rules.
WITHOUT_COUNTERPART = {"bipartite_matching", "box_iou", "box_nms", "multibox_detection",
                       "multibox_prior", "multibox_target"}


class NotComparable(Exception):
    """The other library does not take these arguments."""


def in_torch(function):
    """PyTorch has few CPU kernels for float16, so that is computed in float32."""
    def convert(value):
        if not isinstance(value, np.ndarray):
            return value
        dtype = "float32" if value.dtype == "float16" else value.dtype
        return torch.from_numpy(value.astype(dtype))

    def counterpart(*inputs, **params):
        result = function(*map(convert, inputs), **{k: convert(v) for k, v in params.items()})
        results = result if isinstance(result, tuple) else [result]
        outputs = [x.resolve_conj().numpy() for x in results]
        is_half = inputs[0].dtype == "float16"
        return [x.astype("float16") if is_half and x.dtype == "float32" else x for x in outputs]
    return counterpart


def widely(function):
    """NumPy accumulates in the narrow dtype, and tensan in a wider one."""
    def counterpart(a, **params):
        dtype = function(a, **params).dtype
        wide = a.astype(np.promote_types(a.dtype, "float64")) if a.dtype.kind in "fc" else a
        return function(wide, **params).astype("int64" if dtype == "uint64" else dtype)
    return counterpart


def clip(a, a_min, a_max):
    return np.clip(a, *[x if x is None else np.asarray(x).astype(a.dtype) for x in (a_min, a_max)])


def arg_extreme(function):
    def counterpart(a, axis, keepdims):
        if isinstance(axis, tuple):
            raise NotComparable
        return function(a, axis=axis, keepdims=keepdims)
    return counterpart


def logsumexp(a, axis, keepdims):
    if axis == () or a.dim() == 0:
        return a
    return torch.logsumexp(a, tuple(range(a.dim())) if axis is None else axis, keepdims)


def python_slice(a, axis, start, stop, step):
    return a[(slice(None),) * (axis % a.ndim) + (slice(start, stop, step),)]


def pad(array, pad_width, mode, constant_values):
    if array.ndim == 0:
        raise NotComparable
    widths = np.reshape(pad_width, (-1, 2)) if np.size(pad_width) > 2 else pad_width
    if mode == "constant":
        return np.pad(array, widths, constant_values=constant_values)
    # Before 1.25, NumPy loses the period when a border is wider than the array.
    if np.max(pad_width) >= min(array.shape):
        for axis, pair in enumerate(np.broadcast_to(widths, (array.ndim, 2))):
            period = np.pad(np.arange(array.shape[axis]), (0, 3 * array.shape[axis]), mode)
            length = {"wrap": 1, "symmetric": 2, "reflect": 2}.get(mode, 0) * array.shape[axis]
            places = np.arange(-pair[0], array.shape[axis] + pair[1])
            cycle = max(length - 2 * (mode == "reflect"), 1)
            places = places if mode == "edge" else period[places % cycle]
            array = array.take(places, axis, mode="clip")
        return array
    return np.pad(array, widths, mode)


def index_copy(old, index, new):
    result = old.copy()
    for row, values in zip(index.ravel(), new):
        result[row] = values
    return result


def index_add(x, index, source, axis, alpha):
    wide = np.promote_types(x.dtype, "float64") if x.dtype.kind in "fc" else x.dtype
    result = x.astype(wide)
    terms = source.astype(wide) * np.array(alpha, wide)
    np.add.at(result, (slice(None),) * (axis % x.ndim) + (index,), terms)
    return result.astype(x.dtype)


def topk(a, k, axis, largest, sorted):
    """torch.topk leaves the order of ties open."""
    values, indices = torch.sort(a, stable=True, dim=axis, descending=largest)
    return tuple(x if a.dim() == 0 else x.narrow(axis, 0, k) for x in (values, indices))


def batch_norm(x, running_mean=None, running_var=None, weight=None, bias=None, *,
               training, momentum, eps):
    if x.numel() == 0:
        raise NotComparable
    out = F.batch_norm(x, running_mean, running_var, weight, bias, training, momentum or 0, eps)
    return (out, running_mean, running_var) if training and momentum is not None else out


def layer_norm(x, weight=None, bias=None, *, normalized_shape, eps):
    return F.layer_norm(x, normalized_shape, weight, bias, eps)


def cross_entropy(x, target, weight=None, **params):
    if x.numel() == 0:
        raise NotComparable
    if target.is_floating_point():
        params.pop("ignore_index")
    else:
        target = target.long()
    return F.cross_entropy(x, target, weight, **params)


def max_pool2d(x, **params):
    return F.max_pool2d(x.contiguous(), **params)


def solve(a, b):
    """NumPy 1 cannot broadcast a vector, and takes any b with one axis fewer for vectors."""
    if b.ndim == 1 or b.shape == a.shape[:-1]:
        return solve(a, b[..., None].reshape((1,) * (a.ndim - b.ndim - 1) + b.shape + (1,)))[..., 0]
    return np.linalg.solve(a, b.reshape((1,) * (a.ndim - b.ndim) + b.shape))


def solve_triangular(a, b, **params):
    if b.dim() == 1:
        raise NotComparable
    return torch.linalg.solve_triangular(a, b, **params)


def cholesky(a, upper):
    adjoint = (lambda x: np.swapaxes(x, -1, -2).conj()) if upper else (lambda x: x)
    return adjoint(np.linalg.cholesky(adjoint(a)))


def lstsq(a, b, rcond):
    if a.ndim > 2 or b.ndim > 2:
        raise NotComparable
    x, residuals, rank, s = np.linalg.lstsq(a, b, rcond)
    if a.shape[0] > a.shape[1] > rank:  # NumPy gives none then.
        residuals = (abs(a @ x - b) ** 2).sum(0).reshape(-1)
    return x, residuals, np.int32(rank), s


COUNTERPARTS = {name: getattr(np, name) for name in """
    negative abs sign square sqrt reciprocal exp log sin cos tanh floor ceil conj add subtract
    multiply divide power maximum minimum equal less greater where max min transpose broadcast_to
    split tile tril triu take take_along_axis nonzero matmul""".split()}
COUNTERPARTS |= {name: widely(getattr(np, name)) for name in "sum mean prod var cumsum".split()}
COUNTERPARTS |= {name: getattr(np.linalg, name)
                 for name in "svd qr inv det slogdet eigh eig pinv".split()}
COUNTERPARTS |= {f.__name__: f for f in [clip, pad, index_copy, index_add, solve, cholesky, lstsq]}
COUNTERPARTS |= {f.__name__: in_torch(f) for f in [
    torch.erf, torch.sigmoid, torch.relu, F.gelu, F.linear, F.conv2d, F.avg_pool2d,
    F.smooth_l1_loss, logsumexp, topk, batch_norm, layer_norm, cross_entropy, max_pool2d,
    solve_triangular]}
COUNTERPARTS |= {
    "cast": lambda x, dtype: x.astype(dtype),
    "argmax": arg_extreme(np.argmax),
    "argmin": arg_extreme(np.argmin),
    "reshape": lambda a, shape: a.reshape(shape),
    "concatenate": lambda *arrays, axis: np.concatenate(arrays, axis),
    "slice": python_slice,
    "one_hot": in_torch(lambda indices, num_classes: F.one_hot(indices.long(), num_classes)),
    "sort": lambda a, axis: np.sort(a, axis, kind="stable"),
    "argsort": lambda a, axis: np.argsort(a, axis, kind="stable"),
    "softmax": in_torch(lambda x, axis: F.softmax(x, axis)),
    "log_softmax": in_torch(lambda x, axis: F.log_softmax(x, axis)),
    "lu": in_torch(torch.linalg.lu),
}
