# For CMAKE_PROJECT_INCLUDE: applies tensan_sanitize_project to a project that does not call it.

include_guard(GLOBAL)
include("${CMAKE_CURRENT_LIST_DIR}/TensanProject.cmake")
if(TENSAN_PROJECT_SANITIZERS)
  tensan_sanitize_project(${TENSAN_PROJECT_SANITIZERS})
endif()
