// What each open capture keeps alive.
#pragma once

#include <cudasafe/runtime/stream_handle.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// The driver calls this when a foreign graph, its execs and their launches are all over.
CUDASAFE_COLD inline void foreign_graph_ended(void* contents) {
  process_state<inbox>().post({[](ledger& books, void* subject) {
                                 resource& ended = *static_cast<resource*>(subject);
                                 books.captures.erase_if([&](const capture_record& record) {
                                   return record.contents == &ended;
                                 });
                                 books.release(ended);
                               },
                               contents});
}

// The resource that keeps what a capture refers to. If someone else began the capture, it is made
// here, and their graph is given the reference to it.
CUDASAFE_COLD inline resource& contents_of(ledger& books, const capture_state& capture,
                                           source_line where) {
  for (const capture_record& record : books.captures) {
    if (record.id == capture.id) return *record.contents;
  }
  constexpr const char* operation = "attaching owners to a graph";
  resource* contents = new resource;
  contents->uses_unseen = true;
  cudaUserObject_t object = nullptr;
  cudaError_t status = cudaUserObjectCreate(&object, contents, foreign_graph_ended, 1,
                                            cudaUserObjectNoDestructorSync);
  if (status != cudaSuccess) {
    delete contents;
    fail(status, operation, {}, where);
  }
  status = cudaGraphRetainUserObject(capture.graph, object, 1, cudaGraphUserObjectMove);
  if (status != cudaSuccess) {
    forget(cudaUserObjectRelease(object, 1));
    fail(status, operation, {}, where);
  }
  books.captures.push_back({capture.id, contents});
  return *contents;
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
