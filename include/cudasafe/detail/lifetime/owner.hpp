// The reference that a public owner, such as a buffer or an event, holds to its resource.
#pragma once

#include <concepts>
#include <cudasafe/detail/lifetime/reclaimer.hpp>
#include <utility>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// Requires the lock.
CUDASAFE_OUTLINED inline token assign_slot(registry& state, resource& fresh) {
  if (state.vacant_slots.empty()) {
    constexpr std::size_t batch = 256;
    state.slabs.push_back(new slot[batch]);
    for (std::size_t i = 0; i < batch; ++i) state.vacant_slots.push_back(state.slabs.back() + i);
  }
  slot& place = *state.vacant_slots.back();
  state.vacant_slots.pop_back();
  place.occupant = &fresh;
  return token(place);
}

// Takes ownership of a new resource, and returns the token for its views.
CUDASAFE_OUTLINED inline token register_resource(resource* fresh) {
  try {
    require_outside_callback();
    if (fresh->runs_user_code) stop_threads_before_static_destructors();
    const registry_lock state;
    return assign_slot(*state, *fresh);
  } catch (...) {
    delete fresh;
    throw;
  }
}

// Drops the owner's reference, and makes its views stale.
CUDASAFE_OUTLINED inline void unregister_resource(token key) noexcept {
  resource* unreferenced = nullptr;
  if (const registry_lock state; true) {
    slot& place = key.place();
    // A slot that has used all its generations is never reused, or an old token could match again.
    if (place.generation++ < token::last_generation) state->vacant_slots.push_back(&place);
    registry::drop_reference(*std::exchange(place.occupant, nullptr), unreferenced);
  }
  release_loop::run(unreferenced, deleters::run, nullptr);
}

// Returns a token that never goes stale, and is the same for every call with this `key`. On the
// first call, `make` creates its resource, under the lock.
template <std::invocable Make>
token shared_token(std::uint64_t key, Make make) {
  const registry_lock state;
  std::uint64_t& place = state->shared_tokens[key];
  if (place == 0) place = word_of(&assign_slot(*state, *make()).place());
  return token(*pointer_in<slot>(place));
}

// Returns null once the owner has been destroyed. This takes no reference, so the caller must know
// that the resource stays alive while it uses the result.
inline resource* find_resource(token key) {
  const registry_lock state;
  return key.find();
}

template <std::derived_from<resource> Resource = resource>
class owner {
 public:
  owner() = default;

  template <class... Arguments>
    requires std::constructible_from<Resource, Arguments...>
  static owner make(Arguments&&... arguments) {
    owner made;
    Resource* fresh = new Resource(std::forward<Arguments>(arguments)...);
    made.token_ = register_resource(fresh);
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
    if (token_) unregister_resource(token_);
  }

  explicit operator bool() const noexcept { return resource_ != nullptr; }
  Resource* operator->() const noexcept { return resource_; }
  Resource& operator*() const noexcept { return *resource_; }
  [[nodiscard]] token key() const noexcept { return token_; }

  // Returns the resource, or throws if the public object has been moved from. `kind` names its type
  // in the message.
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
