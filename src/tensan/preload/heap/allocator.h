// Records the program's heap blocks, as malloc and its relatives give them out.
#pragma once

namespace tensan::preload {

// Until a BLAS library is loaded, blocks get only their innermost frames and no quarantine. That
// keeps the many processes which have none, such as compilers, near their own speed.
void track_heap_fully();

// Under a sanitizer other than ASan, which has its own bounds, has the sanitizer report its blocks.
void follow_sanitizer_heap();

bool uses_glibc_heap();

}  // namespace tensan::preload
