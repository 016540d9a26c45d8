// The reference that a public owner has to its resource.
#pragma once

#include <concepts>
#include <cudasafe/runtime/ledger_lock.hpp>
#include <utility>

namespace cudasafe::inline CUDASAFE_ABI::detail {

template <std::derived_from<resource> Resource = resource>
class owner {
 public:
  owner() = default;

  template <class... Arguments>
    requires std::constructible_from<Resource, Arguments...>
  static owner make(Arguments&&... arguments) {
    owner made;
    Resource* fresh = new Resource(std::forward<Arguments>(arguments)...);
    try {
      const ledger_lock books;
      made.token_ = books->admit(*fresh);
    } catch (...) {
      delete fresh;
      throw;
    }
    made.resource_ = fresh;
    return made;
  }

  owner(owner&& other) noexcept
      : resource_(std::exchange(other.resource_, nullptr)),
        token_(std::exchange(other.token_, {})) {}

  template <std::derived_from<Resource> Derived>
  owner(owner<Derived>&& other) noexcept  // NOLINT(*-rvalue-reference-param-not-moved)
      : resource_(std::exchange(other.resource_, nullptr)),
        token_(std::exchange(other.token_, {})) {}

  owner& operator=(owner&& other) noexcept {
    owner former(std::move(other));
    std::swap(resource_, former.resource_);
    std::swap(token_, former.token_);
    return *this;
  }

  ~owner() {
    if (!token_) return;
    run_or_post({[](ledger& books, void* place) { books.evict(*static_cast<slot*>(place)); },
                 &token_.place()});
  }

  explicit operator bool() const noexcept { return resource_ != nullptr; }
  Resource* operator->() const noexcept { return resource_; }
  Resource& operator*() const noexcept { return *resource_; }
  [[nodiscard]] token key() const noexcept { return token_; }

  // The resource, for a public object that may have been moved from.
  Resource& checked(const char* kind, source_line where) const {
    if (resource_ == nullptr) fail("the object has been moved from", {{"type", kind}}, where);
    return *resource_;
  }

 private:
  template <std::derived_from<resource>>
  friend class owner;

  Resource* resource_ = nullptr;
  token token_;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
