#pragma once

#include <concepts>
#include <cstddef>
#include <new>
#include <type_traits>
#include <utility>

namespace tensan {

// Owns a callable that takes Args. Unlike std::function it accepts move-only callables, and holds
// up to six pointers' worth of captures without allocating.
template <class... Args>
class Function {
 public:
  Function() = default;

  template <class F, class Stored = std::decay_t<F>>
    requires(!std::same_as<Stored, Function> && std::invocable<Stored&, Args...>)
  Function(F&& callable) {  // NOLINT(google-explicit-constructor)
    if constexpr (kFitsInline<Stored>) {
      ::new (static_cast<void*>(buffer_)) Stored(std::forward<F>(callable));
    } else {
      ::new (static_cast<void*>(buffer_)) Stored*(new Stored(std::forward<F>(callable)));
    }
    operations_ = &kOperations<Stored>;
  }

  Function(Function&& other) noexcept { take(other); }
  Function& operator=(Function&& other) noexcept {
    if (this != &other) {
      reset();
      take(other);
    }
    return *this;
  }
  ~Function() { reset(); }

  explicit operator bool() const noexcept { return operations_ != nullptr; }
  void operator()(Args... args) { operations_->call(buffer_, std::forward<Args>(args)...); }

  void reset() noexcept {
    if (operations_ != nullptr) std::exchange(operations_, nullptr)->destroy(buffer_);
  }

 private:
  static constexpr size_t kInlineBytes = 6 * sizeof(void*);

  template <class F>
  static constexpr bool kFitsInline = sizeof(F) <= kInlineBytes && alignof(F) <= alignof(void*) &&
                                      std::is_nothrow_move_constructible_v<F>;

  template <class F>
  static F& stored(void* buffer) {
    if constexpr (kFitsInline<F>) {
      return *std::launder(static_cast<F*>(buffer));
    } else {
      return **std::launder(static_cast<F**>(buffer));
    }
  }

  struct Operations {
    void (*call)(void* buffer, Args&&... args);
    void (*relocate)(void* from, void* to);
    void (*destroy)(void* buffer);
  };

  template <class F>
  static constexpr Operations kOperations = {
      [](void* buffer, Args&&... args) {
        static_cast<void>(stored<F>(buffer)(std::forward<Args>(args)...));
      },
      [](void* from, void* to) {
        F* source = &stored<F>(from);
        if constexpr (kFitsInline<F>) {
          ::new (to) F(std::move(*source));
          source->~F();
        } else {
          ::new (to) F*(source);
        }
      },
      [](void* buffer) {
        if constexpr (kFitsInline<F>) {
          stored<F>(buffer).~F();
        } else {
          delete &stored<F>(buffer);
        }
      }};

  void take(Function& other) noexcept {
    operations_ = std::exchange(other.operations_, nullptr);
    if (operations_ != nullptr) operations_->relocate(other.buffer_, buffer_);
  }

  const Operations* operations_ = nullptr;
  alignas(void*) std::byte buffer_[kInlineBytes];  // NOLINT(modernize-avoid-c-arrays)
};

}  // namespace tensan
