tensan_add_private_library(report
  checkout.cpp finding.cpp fingerprint.cpp groups.cpp json.cpp operators.cpp signature.cpp
  sources.cpp
  read/assembler.cpp read/escapes.cpp read/file_kind.cpp read/frame_line.cpp read/go_race.cpp
  read/head.cpp read/json_lines.cpp read/json_scanner.cpp read/lines.cpp read/log_files.cpp
  read/log_reader.cpp read/markup.cpp read/notices.cpp read/pattern.cpp read/prefix.cpp
  read/valgrind.cpp
  write/alerts.cpp write/file.cpp write/html.cpp write/junit.cpp write/kind_help.cpp
  write/line_hash.cpp write/sarif.cpp write/text.cpp)
target_link_libraries(tensan_internal_report PUBLIC nlohmann_json::nlohmann_json)
target_compile_definitions(tensan_internal_report PRIVATE TENSAN_VERSION="${PROJECT_VERSION}")
set_target_properties(tensan_internal_report PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
tensan_favour_build_time(tensan_internal_report)
