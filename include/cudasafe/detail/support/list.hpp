// A growable array for the library's internal state. The library needs it for a dozen element
// types, and a std::vector of each would take longer to compile than all the rest of a small
// program.
#pragma once

#include <cstdlib>
#include <cstring>
#include <cudasafe/core/config.hpp>
#include <new>
#include <type_traits>
#include <utility>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// `T`, made dependent on a template parameter, so that a container of it is instantiated only where
// the enclosing template is used.
template <class T, class Parameter>
using deferred = std::conditional_t<std::is_void_v<Parameter*>, void, T>;

// The part of `list` that does not depend on the element type, and so is compiled only once.
class list_storage {
 public:
  list_storage() = default;
  list_storage(list_storage&& other) noexcept { swap(other); }
  list_storage& operator=(list_storage&& other) noexcept {
    swap(other);
    return *this;
  }
  ~list_storage() { std::free(data_); }

  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] bool empty() const noexcept { return size_ == 0; }
  void clear() noexcept { size_ = 0; }
  void pop_back() noexcept { --size_; }

 protected:
  CUDASAFE_OUTLINED void grow(std::size_t element_bytes) {
    const std::size_t capacity = 2 * capacity_ + 2;
    void* data = std::realloc(data_, capacity * element_bytes);
    if (data == nullptr) throw std::bad_alloc();
    data_ = data;
    capacity_ = capacity;
  }

  void* data_ = nullptr;
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;

 private:
  void swap(list_storage& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    std::swap(capacity_, other.capacity_);
  }
};

template <class T>
  requires std::is_trivially_copyable_v<T>
class list : public list_storage {
 public:
  [[nodiscard]] T* begin() const noexcept { return static_cast<T*>(data_); }
  [[nodiscard]] T* end() const noexcept { return begin() + size_; }
  [[nodiscard]] T& back() const noexcept { return begin()[size_ - 1]; }
  T& operator[](std::size_t position) const noexcept { return begin()[position]; }

  void push_back(T value) {
    if (size_ == capacity_) grow(sizeof(T));  // NOLINT(bugprone-sizeof-expression)
    begin()[size_++] = value;
  }

  void erase_front(std::size_t count) noexcept {
    size_ -= count;
    // NOLINTNEXTLINE(bugprone-sizeof-expression)
    if (count > 0) std::memmove(data_, static_cast<void*>(begin() + count), size_ * sizeof(T));
  }

  // The remaining elements keep their order.
  template <class Predicate>
  void erase_if(Predicate unwanted) {
    std::size_t kept = 0;
    for (const T& value : *this) {
      if (!unwanted(value)) begin()[kept++] = value;
    }
    size_ = kept;
  }
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
