tensan_add_shared_sources(findings frame_range.cpp frames.cpp json.cpp text.cpp)
