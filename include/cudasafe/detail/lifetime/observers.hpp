// The interfaces through which automatic ordering and the sanitizer see work and waits. Their code
// is compiled only into programs that ask for it, and is reached at run time, so files that were
// built with and without it can be linked together. Every function is called with no lock held.
#pragma once

#include <cudasafe/detail/lifetime/timeline.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

class submission;

enum class operation_kind : std::uint8_t { kernel, copy, fill, library_call, callback, graph };

struct operation {
  operation_kind kind;
  const char* kernel_name = nullptr;
  // Whether it is a kernel that uses shared memory, and starts only after earlier work has ended.
  bool has_fresh_shared_memory = false;
};

// What an observer keeps about one resource or timeline. It is destroyed just before the resource.
class resource_note {
 public:
  virtual ~resource_note() = default;
};

// What an observer keeps while a piece of work is being enqueued.
class observed_work {
 public:
  // The work, or some of it, has been enqueued at `point`, which is null under capture.
  virtual void enqueued(const submission& work, mark point) noexcept = 0;

 protected:
  ~observed_work() = default;
};

class work_observer {
 public:
  // May enqueue waits, or throw to refuse the work.
  virtual observed_work& before(submission& work, const operation& what) = 0;

 protected:
  ~work_observer() = default;
};

class sanitizer_hooks : public work_observer {
 public:
  // Later uses of `fresh`, on any stream, will wait for `point`.
  virtual void initialized(resource& fresh, mark point) noexcept = 0;
  virtual void recorded(resource& event, timeline& line) = 0;
  virtual void awaited(resource& event, timeline& line) = 0;
  // The user has the raw handle.
  virtual void exposed(timeline& line) = 0;
  virtual void exposed(resource& event) = 0;

  // The host has seen a stream's work, an event, or every use of a buffer finish. These three throw
  // the reports that are due.
  virtual void host_reached(mark point) = 0;
  virtual void host_reached(resource& event) = 0;
  virtual void host_reached(resource& buffer, const mark_set& uses) = 0;
  // The host has a writable span of the buffer, which it can keep for any time.
  virtual void lent_to_host(resource& buffer) = 0;

  // `work` keeps what the node uses. `graph` is the resource of the outermost graph.
  virtual void added_node(resource& graph, cudaGraph_t parent, cudaGraphNode_t node, resource& work,
                          const operation& what, source_line where) = 0;
  // No more edges will be added before the graph's nodes run. Its context is current.
  virtual void completed_graph(resource& graph) = 0;

  // Fill new memory. The stream's context is current.
  virtual void poison(cudaStream_t stream, void* address, std::int64_t bytes, bool holds_int32,
                      source_line where) = 0;
  virtual void poison_on_host(void* address, std::int64_t bytes, bool holds_int32) = 0;

 protected:
  ~sanitizer_hooks() = default;
};

// Null unless some file of the process was built with CUDASAFE_SANITIZE.
inline sanitizer_hooks* sanitizer() noexcept {
  return static_cast<sanitizer_hooks*>(
      CUDASAFE_PROCESS_ROOT.parts[static_cast<int>(process_part::sanitizer)].load());
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
