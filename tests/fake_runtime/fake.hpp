// A stand-in for the CUDA runtime, with two devices. Work runs only when something waits for it,
// and device memory is host memory, so AddressSanitizer sees any use after a free. It aborts on
// calls that the real runtime would punish.
#pragma once

#include <cuda_runtime_api.h>

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

namespace fake {

// The one signature of its kernels.
using kernel = void(int* values, long count);

inline constexpr std::size_t device_bytes = 1 << 20;

struct graph;

struct node {
  std::function<void()> work;
  cudaGraphNodeType type = cudaGraphNodeTypeKernel;
  std::shared_ptr<graph> child = nullptr;
  bool enabled = true;
  std::size_t position = 0;
};

struct graph {
  std::deque<node> nodes;
  std::set<std::pair<cudaGraphNode_t, cudaGraphNode_t>> edges;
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

struct stream {
  unsigned long long id = 0;
  context* home = nullptr;
  bool destroyed = false;
  std::deque<operation> queue;
  std::size_t issued = 0;
  std::size_t finished = 0;
  graph* capture = nullptr;
  unsigned long long capture_id = 0;
  // The positions of frees that the host has not synchronized with. cudaMalloc cannot have those.
  std::deque<std::size_t> withheld;

  void push(std::function<void()> work, std::function<bool()> ready = nullptr);
  void run_until(std::size_t position);
  void synchronize(std::size_t position);
};

struct block {
  std::size_t bytes;
  cudaMemoryType type;
  int device;
  cudaMemPool_t pool = nullptr;
};

struct world {
  std::recursive_mutex mutex;
  std::deque<context> contexts{{0, 1001}, {1, 1002}};  // the primary ones come first
  std::deque<stream> streams;
  std::set<stream*> busy;
  std::set<std::pair<cudaMemPool_t, int>> pool_access;
  std::map<const char*, block> blocks;
  std::vector<std::string> calls;
  bool logging = false;
  int graphs = 0;
  int execs = 0;
  int events = 0;
  int global_captures = 0;
  long countdown = -1;               // the call that fails, counted from now
  cudaError_t sticky = cudaSuccess;  // what every call returns
  bool concurrent_managed_access = true;
  int kernels_compiled_for = 90;
  unsigned last_launch_options = 0;
  unsigned long long next_id = 1;
};

world& state();
context*& current_context();
int current_device();
// Runs before each of this thread's calls, as if the call were stuck until it returns.
std::function<void()>& while_calling();
cudaError_t set_last_error(cudaError_t status);
stream& live(cudaStream_t handle);
void insist(bool holds, const char* rule);
// Aborts if a call that can break a capture is made without relaxed mode.
void unsafe_call();

// Locks the world, logs the call, and says whether it is to fail. Calls of the library's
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

// For the few calls that do not give a thread a context if it has none.
#define FAKE_QUERY                           \
  const fake::call entered(__func__, false); \
  if (entered.status != cudaSuccess) return entered.status

// The driver's functions for contexts, by name. Null for any other.
void* context_function(const std::string& name);

cudaError_t launch(const cudaLaunchConfig_t* config, void* func, void** args, void** extra);

// Runs all queued work, as the GPU does in time, unseen by the host.
void run_all();
// The same, as cudaDeviceSynchronize does.
void drain();
std::size_t withheld_frees();
std::size_t blocks_of(cudaMemoryType type);
int live_streams();

}  // namespace fake
