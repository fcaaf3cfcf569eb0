tensan_add_shared_sources(findings abridgement.cpp frame_range.cpp frames.cpp json.cpp text.cpp)
