// Lists all the memory that a piece of work can reach: through its own views, the views that are
// stored in what those reach, and a graph's nodes.
#pragma once

#include <cudasafe/detail/lifetime/submission.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// The work's references keep the listed resources alive, so it must not outlive those.
class footprint {
 public:
  list<resource_access> accesses;
  // For a graph: itself, and all that it keeps.
  list<resource*> parts;

  void read(resource_refs& used, operation_kind kind) {
    clear();
    for (const resource_refs::entry& held : used.entries()) {
      if (kind == operation_kind::graph) {
        add_graph(*held.item);
      } else if (held.touched.mode != access_mode::none) {
        accesses.push_back({held.item, held.touched});
      }
    }
    add_stored_views();
  }

  // `holder` is an exec, or the resource that keeps a node's arguments.
  void read(resource& holder) {
    clear();
    add_graph(holder);
    add_stored_views();
  }

 private:
  void clear() noexcept {
    accesses.clear();
    parts.clear();
  }

  CUDASAFE_OUTLINED void add_graph(resource& holder) {
    bool certain = true;
    const registry_lock state;
    traversal(*state).from(holder, &resource_tracking::kept, [&](resource& part) {
      parts.push_back(&part);
      certain = certain && !part.keeps_other_work.load();
      for (const resource_access& access : part.accesses) {
        if (access.touched.stored_at == 0) accesses.push_back(access);
      }
      return true;
    });
    for (resource_access& access : accesses) access.touched.certain &= certain;
  }

  // The views in a buffer never change, so this needs no lock.
  void add_stored_views() {
    word_map seen;
    for (std::size_t next = 0; next < accesses.size(); ++next) {
      const resource& item = *accesses[next].item;
      if (item.accesses.empty()) continue;
      const memory_access outer = accesses[next].touched;
      for (const resource_access& stored : item.accesses) {
        memory_access inner = stored.touched;
        if (inner.stored_at < outer.first || inner.stored_at >= outer.end()) continue;
        inner.mode = weaker(inner.mode, outer.stored_views);
        inner.certain = inner.certain && outer.certain && outer.axis_count == 0;
        const std::uint64_t variant = 1U << (2 * static_cast<int>(inner.mode) + inner.certain);
        std::uint64_t& variants = seen[word_of(&stored)];
        if (inner.mode != access_mode::none && (variants & variant) == 0)
          accesses.push_back({stored.item, inner});
        variants |= variant;
      }
    }
  }
};

// Whether the work up to `point` is already known to have ended.
inline bool is_known_to_have_ended(mark point) {
  const registry_lock state;
  return point.line->reached(point.tick);
}

// The same, after asking CUDA.
inline bool has_ended(mark point) {
  if (is_known_to_have_ended(point)) return true;
  refresh(point);
  return is_known_to_have_ended(point);
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
