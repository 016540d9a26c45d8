// Tracks a warpgroup's multiplies in flight, for the device checks.
#pragma once

#include <cudasafe/detail/ptx/warpgroup.hpp>
#include <cudasafe/tma/tile.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// How the checks follow an operand while a multiply reads it. A pipeline's stage counts its
// readers. Any other tile has no room for a count, so each lane compares a word of it before and
// after.
struct operand_in_use {
  reader_count readers;
  bool is_sampled = false;
  std::uint32_t address = 0;
  std::uint32_t word = 0;
};

// Records which multiplies are in flight, and what they read. In unchecked builds it records
// nothing.
class multiply_tracker {
 public:
  // Records a new multiply, and returns its sequence number, which starts at 1.
  __device__ __forceinline__ std::uint32_t start([[maybe_unused]] const operand_in_use& a,
                                                 [[maybe_unused]] const operand_in_use& b) {
#if CUDASAFE_CHECKED
    retire(depth - 1);
#pragma unroll
    for (int age = depth - 1; age > 0; --age) reads_[age] = reads_[age - 1];
    reads_[0] = {a, b};
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      operand_in_use& operand = reads_[0].operands[i];
      if (operand.readers.counts != nullptr) *operand.readers.counts += operand.readers.unit;
      if (operand.is_sampled) operand.word = ptx::load_shared(operand.address);
    }
    ++started_;
#endif
    return started_;
  }

  template <int Pending>
  __device__ __forceinline__ void wait() {
    ptx::mma_wait<Pending>();
#if CUDASAFE_CHECKED
    bool unchanged = true;
#pragma unroll
    for (int age = Pending; age < depth; ++age) {
#pragma unroll
      for (int i = 0; i < 2; ++i) {
        const operand_in_use& operand = reads_[age].operands[i];
        if (operand.is_sampled) unchanged &= operand.word == ptx::load_shared(operand.address);
      }
      retire(age);
    }
    expect(unchanged,
           "a tile was overwritten while a multiply read it; wait for the multiply first",
           {"multiplies started", started_}, {"finished", finished_});
    if (started_ - finished_ > Pending) finished_ = started_ - Pending;
#endif
  }

  __device__ __forceinline__ void expect_finished(std::uint32_t number) const {
    expect(number <= finished_,
           "an accumulator was used while a multiply into it is in flight; wait first, "
           "through the warpgroup object that made it",
           {"multiply", number}, {"finished", finished_});
  }

 private:
  // Only the operands of this many of the newest multiplies are tracked. That can miss a mistake,
  // but never reports a false one.
  static constexpr int depth = 4;

  __device__ __forceinline__ void retire(int age) {
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      operand_in_use& operand = reads_[age].operands[i];
      if (operand.readers.counts != nullptr) *operand.readers.counts -= operand.readers.unit;
      operand = {};
    }
  }

  struct {
    operand_in_use operands[2];
  } reads_[depth];
  std::uint32_t started_ = 0;
  std::uint32_t finished_ = 0;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
