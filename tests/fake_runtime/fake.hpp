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

struct graph {
  std::vector<std::function<void()>> nodes;
  std::vector<std::shared_ptr<void>> user_objects;
  std::vector<std::unique_ptr<graph>> children;
  int execs = 0;
};

struct stream {
  unsigned long long id = 0;
  int device = 0;
  bool destroyed = false;
  std::deque<std::function<void()>> queue;
  std::size_t issued = 0;
  std::size_t finished = 0;
  graph* capture = nullptr;
  unsigned long long capture_id = 0;

  void push(std::function<void()> work);
  void run_until(std::size_t position);
};

struct block {
  std::size_t bytes;
  cudaMemoryType type;
  int device;
};

struct world {
  std::recursive_mutex mutex;
  std::deque<stream> streams;
  std::map<const char*, block> blocks;
  std::vector<std::string> calls;
  bool logging = false;
  int graphs = 0;
  int execs = 0;
  int events = 0;
  int global_captures = 0;
  long countdown = -1;  // the call that fails, counted from now
  bool unloaded = false;
  unsigned long long next_id = 1;
};

world& state();
int& current_device();
cudaError_t set_last_error(cudaError_t status);
stream& live(cudaStream_t handle);
void insist(bool holds, const char* rule);
// Aborts if a call that can break a capture is made without relaxed mode.
void unsafe_call();

// Locks the world, logs the call, and says whether it is to fail.
struct call {
  explicit call(const char* name);
  std::unique_lock<std::recursive_mutex> lock;
  cudaError_t status = cudaSuccess;
};

#define FAKE_CALL                     \
  const fake::call entered(__func__); \
  if (entered.status != cudaSuccess) return entered.status

cudaError_t launch(const cudaLaunchConfig_t* config, void* func, void** args, void** extra);

// Runs all queued work.
void drain();
std::size_t blocks_of(cudaMemoryType type);
int live_streams();

}  // namespace fake
