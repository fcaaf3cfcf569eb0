// Everything for writing an operator of one's own. docs/own-operator.md is the guide.
#pragma once

#include "tensan/engine/parallel_for.h"
#include "tensan/ops/call.h"
#include "tensan/ops/registry.h"
#include "tensan/ops/sampler.h"
#include "tensan/tensor/workspace.h"
