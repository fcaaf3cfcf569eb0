// Tensors, every operator and autograd. Each family of operators also has a smaller header
// of its own.
#pragma once

#include "tensan/engine/engine.h"
#include "tensan/ops/detection/detection.h"
#include "tensan/ops/elementwise/elementwise.h"
#include "tensan/ops/indexing/indexing.h"
#include "tensan/ops/layout/layout.h"
#include "tensan/ops/linalg/linalg.h"
#include "tensan/ops/network/network.h"
#include "tensan/ops/ordering/ordering.h"
#include "tensan/ops/reduction/reduction.h"
#include "tensan/ops/tape.h"
#include "tensan/tensor/dlpack.h"
#include "tensan/tensor/npy.h"
