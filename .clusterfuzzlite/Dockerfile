FROM gcr.io/oss-fuzz-base/base-builder:ubuntu-24-04
RUN apt-get update && apt-get install --yes --no-install-recommends \
  ninja-build g++ zip libomp-dev libopenblas-pthread-dev liblapacke-dev libunwind-dev libdw-dev \
  libfmt-dev libcli11-dev nlohmann-json3-dev libhwy-dev libdlpack-dev
COPY . $SRC/tensan
COPY .clusterfuzzlite/build.sh $SRC/
WORKDIR $SRC/tensan
