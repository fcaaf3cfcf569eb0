language: c++
# The fuzzers run on this system, so it must be the tag of the Dockerfile's image.
base_os_version: ubuntu-24-04
