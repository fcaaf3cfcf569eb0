tensan_add_library(internal_report
  SOURCES
    fingerprint.cpp frames.cpp groups.cpp json.cpp signature.cpp sources.cpp
    read/assembler.cpp read/frame_line.cpp read/head.cpp read/json_lines.cpp read/lines.cpp
    read/log_reader.cpp read/prefix.cpp
    write/file.cpp write/html.cpp write/junit.cpp write/sarif.cpp write/text.cpp)
target_link_libraries(tensan_internal_report
  PUBLIC tensan_diag $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
target_compile_definitions(tensan_internal_report PRIVATE TENSAN_VERSION="${PROJECT_VERSION}")
set_target_properties(tensan_internal_report PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
tensan_favour_build_time(tensan_internal_report)
