#pragma once

#include "tensan/ops/record.h"

// bipartite_matching, with a kernel that first ranks the scores in hand-packed scratch memory. It
// rounds the size of that memory down if `faulty`, and otherwise up.
tensan::OpRecord hand_packed_matching(bool faulty);
