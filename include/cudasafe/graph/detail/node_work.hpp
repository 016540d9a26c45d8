// Builds the `cudaGraphNodeParams` for each kind of node. Adding and updating both use them.
#pragma once

#include <cudasafe/graph/detail/graph_state.hpp>
#include <cudasafe/launch/detail/launch_plan.hpp>
#include <cudasafe/launch/detail/parameters.hpp>
#include <cudasafe/memory/fill.hpp>
#include <cudasafe/runtime/callback.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// A node's parameters, and the resource that keeps its arguments alive. The parameters may point
// into the stack of the `with_` function that built them, so do not store them.
struct node_work {
  cudaGraphNodeParams parameters{};
  owner<> keep_alive;
  bool empty = false;
  std::span<const cudaLaunchAttribute> attributes;
  operation what{operation_kind::graph};
};

inline void set_kernel(node_work& work, const void* kernel, dim3 grid, dim3 block,
                       std::size_t shared_bytes, void** arguments) {
  work.parameters.type = cudaGraphNodeTypeKernel;
  cudaKernelNodeParamsV2& launch = work.parameters.kernel;
  launch.func = const_cast<void*>(kernel);
  launch.gridDim = grid;
  launch.blockDim = block;
  launch.sharedMemBytes = static_cast<unsigned>(shared_bytes);
  launch.kernelParams = arguments;
}

// Each `with_` function calls `use(node_work&)`. The graph's context must be current.

template <std::invocable<node_work&> Use>
void with_kernel_work(const kernel_call& call, const context_record& context, Use use) {
  launch_shape shape = call.shape;
  // An explicit edge always waits for the whole kernel to finish.
  shape.dependent = shape.may_start_early = false;
  launch_plan plan(call.kernel, shape, context, call.where);
  const cudaLaunchConfig_t& native = plan.native();
  node_work work{.keep_alive = make_keep_alive(call.used, context.device, call.where),
                 .empty = plan.empty(),
                 .attributes = {native.attrs, native.numAttrs},
                 .what = {operation_kind::kernel, plan.kernel_name()}};
  set_kernel(work, call.kernel, native.gridDim, native.blockDim, native.dynamicSmemBytes,
             call.arguments);
  use(work);
}

template <class From, class To, std::invocable<node_work&> Use>
void with_copy_work(From& from, To& to, int device, source_line where, Use use) {
  static_assert(!host_range<From> && !host_range<To>, "cudasafe: " CUDASAFE_PAGEABLE_RULE);
  if constexpr (require_copy_ends<From, To>()) {
    const endpoint source = endpoint_at(from, where);
    const endpoint target = endpoint_at(to, where);
    check_copy(source, target, where);
    resource_refs used;
    used.add(source.key, source.read());
    used.add(target.key, target.write());
    node_work work{.keep_alive = make_keep_alive(used, -1, where),
                   .empty = source.count == 0,
                   .attributes = {},
                   .what = {operation_kind::copy}};
    open_for_graph_copy(used, device, where);
    work.parameters.type = cudaGraphNodeTypeMemcpy;
    cudaMemcpy3DParms& copy = work.parameters.memcpy.copyParams;
    copy.srcPtr = {source.address, source.bytes(), source.bytes(), 1};
    copy.dstPtr = {target.address, source.bytes(), source.bytes(), 1};
    copy.extent = {source.bytes(), 1, 1};
    copy.kind = cudaMemcpyDefault;
    use(work);
  }
}

// The choice between a memset and a kernel depends only on the type and never on the value, because
// an update cannot change a node's kind.
template <element T, std::invocable<node_work&> Use>
void with_fill_work(endpoint to, const T& value, int device, source_line where, Use use) {
  resource_refs used;
  used.add(to.key, to.write());
  node_work work{.keep_alive = make_keep_alive(used, device, where),
                 .empty = to.count == 0,
                 .attributes = {},
                 .what = {operation_kind::fill}};
  if constexpr (memset_element<T>) {
    work.parameters.type = cudaGraphNodeTypeMemset;
    cudaMemsetParamsV2& set = work.parameters.memset;
    set.dst = to.address;
    std::memcpy(&set.value, &value, sizeof(T));
    set.elementSize = sizeof(T);
    set.width = static_cast<std::size_t>(to.count);
    set.height = 1;
    use(work);
  } else {
#ifdef __CUDACC__
    void* arguments[] = {static_cast<void*>(&to.address), &to.count, const_cast<T*>(&value)};
    set_kernel(work, library_kernel<fill_kernel<raw_element_for<T>>>(), fill_blocks(to.count),
               fill_threads, 0, arguments);
    use(work);
#else
    static_assert(memset_element<T>,
                  "cudasafe: a fill node for this type is a kernel; add it in a .cu file");
#endif
  }
}

template <class Function, class... Buffers>
node_work host_work(source_line where, Function function, Buffers&... buffers) {
  node_work work;
  if constexpr (require_host_arguments<Buffers...>()) {
    resource_refs held;
    owner<callback> host_call = make_callback(held, where, std::move(function), buffers...);
    held.give_to(*host_call, -1, where);
    work.parameters.type = cudaGraphNodeTypeHost;
    work.parameters.host = {callback::enter, &*host_call};
    work.keep_alive = std::move(host_call);
    work.what = {operation_kind::callback};
  }
  return work;
}

inline node_work event_work(cudaGraphNodeType type, const event& point, source_line where) {
  event_state& state = access::inside(point).checked("event", where);
  resource_refs used;
  used.add(access::inside(point).key());
  node_work work{.keep_alive = make_keep_alive(used, -1, where), .attributes = {}};
  work.parameters.type = type;
  if (type == cudaGraphNodeTypeEventRecord) {
    work.parameters.eventRecord.event = point.native(where);
  } else {
    work.parameters.eventWait.event = state.handle;
  }
  return work;
}

// The node gets a clone, so later changes to the child do not affect it.
inline node_work child_work(const graph_location& child, source_line where) {
  owner<graph_state> copy = clone_graph(child, where);
  const context_guard guard(copy->home, where);
  if (sanitizer() != nullptr) sanitizer()->completed_graph(state_of(child, where));
  pad_if_empty(copy->native(), where);
  node_work work;
  work.parameters.type = cudaGraphNodeTypeGraph;
  work.parameters.graph.graph = copy->native();
  work.keep_alive = std::move(copy);
  return work;
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
