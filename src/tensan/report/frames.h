// What a frame is part of, and what to call it.
#pragma once

#include <string>
#include <string_view>

#include "tensan/report/finding.h"

namespace tensan::reporting {

// Whether it is in a sanitizer, the C or C++ library, or the glue between a task and its body.
bool is_runtime(const Frame& frame);

// Whether it is in the C library.
bool is_in_libc(const Frame& frame);

// Whether its file, or without one its module, belongs to Python or an installed package.
bool is_installed(const Frame& frame);

// Whether its callers are a driver's, and say nothing about a fault.
bool is_entry_point(const Frame& frame);

// "sort" for "void ns::sort<int>(int*)". Compilers and symbolizers agree on that much. Every
// lambda is an "operator()".
std::string_view base_name(std::string_view function);

// "file:line", "(module+offset)" or nothing.
std::string location_of(const Frame& frame);

// That, and " in function".
std::string to_string(const Frame& frame);

}  // namespace tensan::reporting
