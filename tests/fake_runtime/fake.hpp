// A stand-in for the CUDA runtime, with two devices. Work runs only when something waits for it,
// and device memory is host memory, so AddressSanitizer sees any use after a free. It aborts on
// calls that would be errors or undefined behavior in the real runtime.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <utility>
#include <vector>

namespace fake {

// Kernels are host functions. One with any other signature must be passed to `declare_kernel`.
using kernel = void(int* values, long count);

inline constexpr std::size_t device_bytes = 1 << 20;

struct graph;

struct node {
  std::function<void()> work;
  cudaGraphNodeType type = cudaGraphNodeTypeKernel;
  std::shared_ptr<graph> child = nullptr;
  bool enabled = true;
  graph* parent = nullptr;
  std::size_t position = 0;
  std::vector<std::size_t> dependencies = {};  // positions in `parent`
};

struct graph {
  cudaGraphNode_t add(node made, const cudaGraphNode_t* dependencies, std::size_t count);

  std::deque<node> nodes;
  std::set<std::pair<cudaGraphNode_t, cudaGraphNode_t>> edges;  // those added after their nodes
  std::vector<std::shared_ptr<void>> user_objects;
  int execs = 0;
};

struct context {
  int device = 0;
  unsigned long long id = 0;
  bool active = false;
  bool destroyed = false;
};

struct operation {
  std::function<void()> run;
  // Set for waits and frees, which take no time: they run as soon as this is true.
  std::function<bool()> ready = nullptr;
};

struct pool {
  int device = 0;
  std::uint64_t release_threshold = 0;
  std::uint64_t used = 0;
  std::uint64_t reserved = 0;

  void trim_to(std::uint64_t bytes);
};

struct pending_free {
  std::size_t position;
  pool* from;
};

struct stream {
  unsigned long long id = 0;
  context* home = nullptr;
  bool destroyed = false;
  std::deque<operation> queue;
  std::size_t issued = 0;
  std::size_t finished = 0;
  graph* capture = nullptr;
  unsigned long long capture_id = 0;
  std::vector<cudaGraphNode_t> capture_dependencies;
  // Frees that the host has not synchronized with. Until it does, the real driver does not let
  // cudaMalloc reuse their memory, and their pool keeps it whatever its release threshold.
  std::deque<pending_free> unsynchronized_frees;

  void push(std::function<void()> work, std::function<bool()> ready = nullptr);
  void run_until(std::size_t position);
  void synchronize(std::size_t position);
  void settle_frees(std::size_t position);
  void add_capture_dependencies(const cudaGraphNode_t* nodes, std::size_t count);
};

struct block {
  std::size_t bytes;
  cudaMemoryType type;
  int device;
  cudaMemPool_t pool = nullptr;
};

// Copies a kernel's arguments, and returns the call.
using kernel_binder = std::function<void()> (*)(void* function, void** arguments);

struct runtime_state {
  std::recursive_mutex mutex;
  std::deque<context> contexts{{0, 1001}, {1, 1002}};  // primary contexts come first
  std::deque<stream> streams;
  std::set<stream*> busy;
  std::set<std::pair<cudaMemPool_t, int>> pool_access;
  std::map<const char*, block> blocks;
  std::map<unsigned long long, std::vector<stream*>> captures;  // the origin stream comes first
  std::map<void*, kernel_binder> kernels;
  std::vector<std::string> calls;
  bool logging = false;
  int graphs = 0;
  int execs = 0;
  int events = 0;
  int global_captures = 0;
  long countdown = -1;               // how many calls succeed before one fails, or -1
  cudaError_t sticky = cudaSuccess;  // if set, every call fails with this status
  bool concurrent_managed_access = true;
  // Whether the device has virtual memory, which also changes how a capture allocates.
  bool has_virtual_memory = false;
  int handles = 0;  // textures, surfaces, libraries, registrations and the parts of virtual memory
  bool newest_nodes_first = false;  // which of a graph's unordered nodes run first
  int kernels_compiled_for = 90;
  unsigned last_launch_options = 0;
  unsigned long long next_id = 1;
};

runtime_state& state();
context*& current_context();
int current_device();
// A hook that runs before each of this thread's CUDA calls, to simulate a call that blocks.
std::function<void()>& before_each_call();
cudaError_t set_last_error(cudaError_t status);
stream& as_stream(cudaStream_t handle);
void abort_unless(bool condition, const char* rule);
// Aborts if a global capture is in progress and this thread is not in relaxed capture mode. Calls
// that would invalidate such a capture use it.
void check_capture_mode();

// Locks the runtime's state, logs the call, and decides whether it fails. Calls from the library's
// background threads are neither logged nor counted.
struct call {
  explicit call(const char* name, bool binds_context = true);
  call(const call&) = delete;
  call& operator=(const call&) = delete;
  ~call();

  std::unique_lock<std::recursive_mutex> lock;
  cudaError_t status = cudaSuccess;
};

#define FAKE_CALL                     \
  const fake::call entered(__func__); \
  if (entered.status != cudaSuccess) return entered.status

// Replaces FAKE_CALL in the few functions that do not make a context current when there is none.
#define FAKE_QUERY                           \
  const fake::call entered(__func__, false); \
  if (entered.status != cudaSuccess) return entered.status

// Looks up one of the driver's context functions. Returns null for any other name.
void* context_function(const std::string& name);
// The same for the functions of libraries and of virtual memory.
void* library_function(const std::string& name);
void* mapping_function(const std::string& name);

// The one kernel of every library, whose name is "increment".
void loaded_increment(int* values, long count);

cudaError_t launch(const cudaLaunchConfig_t* config, void* func, void** args, void** extra);

template <class... Parameters>
std::function<void()> bind_arguments(void* function, void** arguments) {
  return [&]<std::size_t... Position>(std::index_sequence<Position...>) {
    return std::bind_front(reinterpret_cast<void (*)(Parameters...)>(function),
                           *static_cast<Parameters*>(arguments[Position])...);
  }(std::index_sequence_for<Parameters...>{});
}

// Tells the stand-in the kernel's parameters, as a module does the real runtime. Returns the
// kernel.
template <class... Parameters>
auto declare_kernel(void (*function)(Parameters...)) {
  const std::scoped_lock lock(state().mutex);
  state().kernels[reinterpret_cast<void*>(function)] = bind_arguments<Parameters...>;
  return function;
}

std::function<void()> bind_kernel(void* function, void** arguments);

// Runs the next operation of the busy stream that `choice` picks, after all that it waits for.
// Returns false if no stream is busy.
bool run_one(std::size_t choice);
// Runs all queued work, as the GPU eventually would, without the host synchronizing with it.
void run_all();
// Runs all queued work and synchronizes with it, as cudaDeviceSynchronize does.
void drain();
std::size_t unsynchronized_frees();
std::size_t blocks_of(cudaMemoryType type);
int live_streams();

}  // namespace fake
