#include "loader.h"

#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <stdexcept>
#include <system_error>

namespace {

template <class Transfer>
void transfer_all(std::span<std::byte> bytes, const Transfer& transfer) {
  while (!bytes.empty()) {
    const ssize_t count = transfer(bytes.data(), bytes.size());
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) throw std::runtime_error("the pipe to a loader worker has closed");
    bytes = bytes.subspan(static_cast<size_t>(count));
  }
}

void send_tensor(int pipe, const tensan::Tensor& tensor) {
  std::vector<std::byte> bytes(tensor.spec().size_bytes());
  tensor.copy_to(bytes);
  transfer_all(bytes, [&](const std::byte* data, size_t size) { return write(pipe, data, size); });
}

tensan::Tensor receive_tensor(int pipe, const tensan::Shape& shape) {
  std::vector<float> values(static_cast<size_t>(shape.element_count()));
  transfer_all(std::as_writable_bytes(std::span(values)),
               [&](std::byte* data, size_t size) { return read(pipe, data, size); });
  return tensan::Tensor::from(shape, values);
}

}  // namespace

Loader::Loader(int worker_count, int batch_count, int64_t batch_size, uint32_t first_seed)
    : batch_size_(batch_size) {
  for (int worker = 0; worker < worker_count; ++worker) {
    std::array<int, 2> ends = {};
    const pid_t process = pipe(ends.data()) == 0 ? fork() : -1;
    if (process < 0)
      throw std::system_error(errno, std::generic_category(), "cannot start a loader worker");
    close(ends[process == 0 ? 0 : 1]);
    if (process > 0) {
      workers_.push_back({process, ends[0]});
      continue;
    }
    try {
      for (int index = worker; index < batch_count; index += worker_count) {
        const Batch batch = draw_batch(batch_size, first_seed + static_cast<uint32_t>(index));
        send_tensor(ends[1], batch.images);
        send_tensor(ends[1], batch.labels);
      }
    } catch (const std::exception& error) {
      std::fprintf(stderr, "loader worker: %s\n", error.what());
      _exit(1);
    }
    _exit(0);
  }
}

Loader::~Loader() {
  for (const Worker& worker : workers_) {
    close(worker.pipe);
    kill(worker.process, SIGKILL);
    waitpid(worker.process, nullptr, 0);
  }
}

Batch Loader::next() {
  const int pipe = workers_[taken_++ % workers_.size()].pipe;
  return {receive_tensor(pipe, Batch::images_shape(batch_size_)),
          receive_tensor(pipe, Batch::labels_shape(batch_size_))};
}

void Loader::finish() {
  while (!workers_.empty()) {
    const Worker worker = workers_.back();
    workers_.pop_back();
    close(worker.pipe);
    int status = -1;
    waitpid(worker.process, &status, 0);
    if (status != 0) throw std::runtime_error("a loader worker has failed");
  }
}
