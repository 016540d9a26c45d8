// Tracks a warpgroup's multiplies in flight, for the device checks.
#pragma once

#include <cudasafe/detail/ptx/warpgroup.hpp>
#include <cudasafe/tma/tile.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// Records which multiplies are in flight, and which pipeline stages they read. In unchecked builds
// it records nothing.
class multiply_tracker {
 public:
  // Records a new multiply, and returns its sequence number, which starts at 1.
  __device__ __forceinline__ std::uint32_t start([[maybe_unused]] reader_count a,
                                                 [[maybe_unused]] reader_count b) {
#if CUDASAFE_CHECKED
    retire(depth - 1);
    for (int age = depth - 1; age > 0; --age) reads_[age] = reads_[age - 1];
    reads_[0] = {a, b};
    for (const reader_count readers : reads_[0].stages) {
      if (readers.counts != nullptr) *readers.counts += readers.unit;
    }
    ++started_;
#endif
    return started_;
  }

  template <int Pending>
  __device__ __forceinline__ void wait() {
    ptx::mma_wait<Pending>();
#if CUDASAFE_CHECKED
    for (int age = Pending; age < depth; ++age) retire(age);
    if (started_ - finished_ > Pending) finished_ = started_ - Pending;
#endif
  }

  __device__ __forceinline__ void expect_finished(std::uint32_t number) const {
    expect(number <= finished_,
           "an accumulator was used while a multiply into it is in flight; wait first",
           {"multiply", number}, {"finished", finished_});
  }

 private:
  // Only the stages of this many of the newest multiplies are tracked. That can miss a mistake, but
  // never reports a false one.
  static constexpr int depth = 4;

  __device__ __forceinline__ void retire(int age) {
    for (reader_count& readers : reads_[age].stages) {
      if (readers.counts != nullptr) *readers.counts -= readers.unit;
      readers = {};
    }
  }

  struct operands {
    reader_count stages[2];
  } reads_[depth];
  std::uint32_t started_ = 0;
  std::uint32_t finished_ = 0;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
