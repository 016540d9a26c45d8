// Replays a function's work as a graph, and captures it again whenever its arguments change.
#pragma once

#include <cudasafe/graph/capture.hpp>
#include <cudasafe/graph/detail/replay_key.hpp>
#include <list>

namespace cudasafe::inline CUDASAFE_ABI {

/// Keeps the graphs of the calls that were run last. A graph is keyed on its function and on all
/// its arguments: the values of numbers, and the memory, shape and strides of views. So a stale
/// graph is never replayed. One thread may use a cache at a time.
///
/// ```cpp
/// cs::replay_cache cache;
/// // ...
/// cache.run(stream, step, state.first(size), rate);
/// ```
class replay_cache {
 public:
  /// Makes a cache of up to `capacity` graphs, which drops the one that was run longest ago.
  /// @throws usage_error if `capacity` is below 1.
  explicit replay_cache(index64 capacity = 16, source_line where = {}) : capacity_(capacity) {
    detail::expect(capacity >= 1, "a replay cache holds at least one graph", {"capacity", capacity},
                   {}, where);
  }
  CUDASAFE_MOVE_ONLY(replay_cache);

  /// Enqueues the work of `body(stream_ref, arguments...)`. The host calls `body`, under capture,
  /// only if the cache has no graph for these arguments. If `stream` is itself capturing, it always
  /// does.
  ///
  /// `body` is a function, or a lambda that captures nothing. The arguments are owners, views,
  /// numbers and structs of views and numbers, as for `launch`, and also configs, kernels
  /// and library handles.
  ///
  /// @pre The work depends on nothing else, such as a global variable or a buffer's contents.
  /// @throws usage_error if a view's owner has been destroyed, if `body` changes an argument, or as
  /// `capture` does.
  template <class Body, class... Arguments>
  void run(detail::stream_at stream, Body body, Arguments&&... arguments) {
    static_assert(std::is_empty_v<Body> || std::is_function_v<std::remove_pointer_t<Body>>,
                  "cudasafe: the cache cannot see what a lambda captures, and would replay stale "
                  "values; pass them as arguments");
    static_assert((detail::require_gpu_safe<detail::keyed_type<Arguments>>() && ...));
    const source_line where = stream.where;
    if (stream.stream.capturing(where)) return (void)body(stream.stream, arguments...);

    detail::context_record& home = detail::context_of(detail::handle_of(stream.stream), where);
    const auto describe = [&](std::string& key) {
      detail::append_key(key, &detail::call_identity<Body, std::remove_reference_t<Arguments>...>);
      detail::append_key(key, &home);
      detail::append_key(key, body);
      (detail::append_key(key, detail::keyed_as(arguments, where)), ...);
    };
    key_.clear();
    describe(key_);
    detail::resource_refs used;
    detail::view_collector{used}(detail::keyed_as(arguments, where)...);
    used.acquire(where);

    const auto found = std::ranges::find(entries_, key_, &entry::key);
    if (found != entries_.end()) {
      entries_.splice(entries_.begin(), entries_, found);
    } else {
      const auto record = [&](stream_ref recording) {
        body(recording, arguments...);
        std::string after;
        describe(after);
        if (after == key_) return;
        detail::fail(
            "the body changed an argument, which a replay would not do; change it after run", {},
            where);
      };
      add(home, used, record, where);
    }
    entries_.front().exec.launch(stream.stream, where);
  }

  /// The number of graphs in the cache.
  [[nodiscard]] index64 size() const noexcept { return entries_.size(); }
  /// The number of captures so far. If it keeps rising, an argument changes from call to call.
  [[nodiscard]] index64 captures() const noexcept { return captures_; }
  /// Drops every graph, and with them their hold on memory.
  void clear() noexcept { entries_.clear(); }

 private:
  struct entry {
    std::string key;
    std::vector<detail::token> owners;
    graph_exec exec;
  };

  template <std::invocable<stream_ref> Body>
  void add(detail::context_record& home, detail::resource_refs& used, Body body,
           source_line where) {
    // A graph whose argument has lost its owner can never match again, but keeps its memory alive.
    entries_.remove_if([](const entry& old) {
      return std::ranges::any_of(
          old.owners, [](detail::token key) { return detail::find_resource(key) == nullptr; });
    });
    std::vector<detail::token> owners;
    for (const detail::resource_refs::entry& held : used.entries()) owners.push_back(held.key);
    // The caller's stream may be the default one, which cannot be captured.
    const auto own = detail::access::make_on_host<stream>(home, priority::normal, where);
    entries_.push_front({key_, std::move(owners), capture(own, body, where).instantiate(where)});
    ++captures_;
    if (size() > capacity_) entries_.pop_back();
  }

  std::list<entry> entries_;  // The one that was run last comes first.
  std::string key_;           // It is a member so that a hit allocates nothing.
  index64 capacity_;
  index64 captures_ = 0;
};

}  // namespace cudasafe::inline CUDASAFE_ABI
