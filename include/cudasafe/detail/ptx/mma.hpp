// The wgmma.mma_async instructions. An asm statement must list its registers literally, so macros
// generate one specialization for each N. CUDASAFE_Gk lists the asm operand numbers 4k to 4k + 3.
// The first N / 8 of these groups are the accumulator registers, and the next three are the inputs.
#pragma once

#include <cstdint>
#include <cudasafe/core/version.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail::ptx {

enum class mma_kind : std::uint8_t { f16, bf16, tf32, fp8 };

// The inputs of one wgmma. The compiler drops those that an instruction does not use.
struct mma_inputs {
  std::uint32_t a[4] = {};
  std::uint64_t a_descriptor = 0;
  std::uint64_t b_descriptor = 0;
  std::uint32_t accumulates = 1;  // PTX's scale-d. With 0, the product replaces the sum.
};

// `mma<N>::add` issues one m64nN wgmma. For 16-bit types, its `AForm` and `BForm` are 1 for an
// MN-major (transposed) operand, and otherwise 0. For fp8, they are the number of exponent bits.
template <int N>
struct mma;

// Only the sm_90a device pass needs these macros, so the other passes do not spend time on them.
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
// clang-format off
#define CUDASAFE_G0 0, 1, 2, 3
#define CUDASAFE_G1 4, 5, 6, 7
#define CUDASAFE_G2 8, 9, 10, 11
#define CUDASAFE_G3 12, 13, 14, 15
#define CUDASAFE_G4 16, 17, 18, 19
#define CUDASAFE_G5 20, 21, 22, 23
#define CUDASAFE_G6 24, 25, 26, 27
#define CUDASAFE_G7 28, 29, 30, 31
#define CUDASAFE_G8 32, 33, 34, 35
#define CUDASAFE_G9 36, 37, 38, 39
#define CUDASAFE_G10 40, 41, 42, 43
#define CUDASAFE_G11 44, 45, 46, 47
#define CUDASAFE_G12 48, 49, 50, 51
#define CUDASAFE_G13 52, 53, 54, 55
#define CUDASAFE_G14 56, 57, 58, 59
#define CUDASAFE_G15 60, 61, 62, 63
#define CUDASAFE_G16 64, 65, 66, 67
#define CUDASAFE_G17 68, 69, 70, 71
#define CUDASAFE_G18 72, 73, 74, 75
#define CUDASAFE_G19 76, 77, 78, 79
#define CUDASAFE_G20 80, 81, 82, 83
#define CUDASAFE_G21 84, 85, 86, 87
#define CUDASAFE_G22 88, 89, 90, 91
#define CUDASAFE_G23 92, 93, 94, 95
#define CUDASAFE_G24 96, 97, 98, 99
#define CUDASAFE_G25 100, 101, 102, 103
#define CUDASAFE_G26 104, 105, 106, 107
#define CUDASAFE_G27 108, 109, 110, 111
#define CUDASAFE_G28 112, 113, 114, 115
#define CUDASAFE_G29 116, 117, 118, 119
#define CUDASAFE_G30 120, 121, 122, 123
#define CUDASAFE_G31 124, 125, 126, 127
#define CUDASAFE_G32 128, 129, 130, 131
#define CUDASAFE_G33 132, 133, 134, 135
#define CUDASAFE_G34 136, 137, 138, 139
#define CUDASAFE_UPTO1(first, next) first(CUDASAFE_G0)
#define CUDASAFE_UPTO2(first, next) CUDASAFE_UPTO1(first, next) next(CUDASAFE_G1)
#define CUDASAFE_UPTO3(first, next) CUDASAFE_UPTO2(first, next) next(CUDASAFE_G2)
#define CUDASAFE_UPTO4(first, next) CUDASAFE_UPTO3(first, next) next(CUDASAFE_G3)
#define CUDASAFE_UPTO5(first, next) CUDASAFE_UPTO4(first, next) next(CUDASAFE_G4)
#define CUDASAFE_UPTO6(first, next) CUDASAFE_UPTO5(first, next) next(CUDASAFE_G5)
#define CUDASAFE_UPTO7(first, next) CUDASAFE_UPTO6(first, next) next(CUDASAFE_G6)
#define CUDASAFE_UPTO8(first, next) CUDASAFE_UPTO7(first, next) next(CUDASAFE_G7)
#define CUDASAFE_UPTO9(first, next) CUDASAFE_UPTO8(first, next) next(CUDASAFE_G8)
#define CUDASAFE_UPTO10(first, next) CUDASAFE_UPTO9(first, next) next(CUDASAFE_G9)
#define CUDASAFE_UPTO11(first, next) CUDASAFE_UPTO10(first, next) next(CUDASAFE_G10)
#define CUDASAFE_UPTO12(first, next) CUDASAFE_UPTO11(first, next) next(CUDASAFE_G11)
#define CUDASAFE_UPTO13(first, next) CUDASAFE_UPTO12(first, next) next(CUDASAFE_G12)
#define CUDASAFE_UPTO14(first, next) CUDASAFE_UPTO13(first, next) next(CUDASAFE_G13)
#define CUDASAFE_UPTO15(first, next) CUDASAFE_UPTO14(first, next) next(CUDASAFE_G14)
#define CUDASAFE_UPTO16(first, next) CUDASAFE_UPTO15(first, next) next(CUDASAFE_G15)
#define CUDASAFE_UPTO17(first, next) CUDASAFE_UPTO16(first, next) next(CUDASAFE_G16)
#define CUDASAFE_UPTO18(first, next) CUDASAFE_UPTO17(first, next) next(CUDASAFE_G17)
#define CUDASAFE_UPTO19(first, next) CUDASAFE_UPTO18(first, next) next(CUDASAFE_G18)
#define CUDASAFE_UPTO20(first, next) CUDASAFE_UPTO19(first, next) next(CUDASAFE_G19)
#define CUDASAFE_UPTO21(first, next) CUDASAFE_UPTO20(first, next) next(CUDASAFE_G20)
#define CUDASAFE_UPTO22(first, next) CUDASAFE_UPTO21(first, next) next(CUDASAFE_G21)
#define CUDASAFE_UPTO23(first, next) CUDASAFE_UPTO22(first, next) next(CUDASAFE_G22)
#define CUDASAFE_UPTO24(first, next) CUDASAFE_UPTO23(first, next) next(CUDASAFE_G23)
#define CUDASAFE_UPTO25(first, next) CUDASAFE_UPTO24(first, next) next(CUDASAFE_G24)
#define CUDASAFE_UPTO26(first, next) CUDASAFE_UPTO25(first, next) next(CUDASAFE_G25)
#define CUDASAFE_UPTO27(first, next) CUDASAFE_UPTO26(first, next) next(CUDASAFE_G26)
#define CUDASAFE_UPTO28(first, next) CUDASAFE_UPTO27(first, next) next(CUDASAFE_G27)
#define CUDASAFE_UPTO29(first, next) CUDASAFE_UPTO28(first, next) next(CUDASAFE_G28)
#define CUDASAFE_UPTO30(first, next) CUDASAFE_UPTO29(first, next) next(CUDASAFE_G29)
#define CUDASAFE_UPTO31(first, next) CUDASAFE_UPTO30(first, next) next(CUDASAFE_G30)
#define CUDASAFE_UPTO32(first, next) CUDASAFE_UPTO31(first, next) next(CUDASAFE_G31)

#define CUDASAFE_APPLY(macro, ...) macro(__VA_ARGS__)
#define CUDASAFE_NAMES(a, b, c, d) "%" #a ", %" #b ", %" #c ", %" #d
#define CUDASAFE_BINDS(a, b, c, d) "+f"(sum[a]), "+f"(sum[b]), "+f"(sum[c]), "+f"(sum[d])
#define CUDASAFE_FIRST_NAMES(...) CUDASAFE_NAMES(__VA_ARGS__)
#define CUDASAFE_NEXT_NAMES(...) ", " CUDASAFE_NAMES(__VA_ARGS__)
#define CUDASAFE_FIRST_BINDS(...) CUDASAFE_BINDS(__VA_ARGS__)
#define CUDASAFE_NEXT_BINDS(...) , CUDASAFE_BINDS(__VA_ARGS__)

#define CUDASAFE_MMA(k, n, d, types, a_operand, b_operand, forms)                                  \
  asm volatile("{\n.reg .pred p;\nsetp.ne.u32 p, %" #d ", 0;\n"                                    \
               "wgmma.mma_async.sync.aligned.m64n%" #n types " {"                                  \
               CUDASAFE_UPTO##k(CUDASAFE_FIRST_NAMES, CUDASAFE_NEXT_NAMES) "}, " a_operand ", "    \
               b_operand ", p, 1, 1" forms ";\n}"                                                  \
               : CUDASAFE_UPTO##k(CUDASAFE_FIRST_BINDS, CUDASAFE_NEXT_BINDS)                       \
               : "r"(in.a[0]), "r"(in.a[1]), "r"(in.a[2]), "r"(in.a[3]), "l"(in.a_descriptor),     \
                 "l"(in.b_descriptor), "n"(AForm), "n"(BForm), "n"(7 - AForm), "n"(7 - BForm),     \
                 "n"(8 * (k)), "r"(in.accumulates))

#define CUDASAFE_KINDS(k, n, d, a_operand, b_operand, transposes, fp8_types)                       \
  if constexpr (Kind == mma_kind::f16) CUDASAFE_MMA(k, n, d, "k16.f32.f16.f16", a_operand, b_operand, transposes);         \
  if constexpr (Kind == mma_kind::bf16) CUDASAFE_MMA(k, n, d, "k16.f32.bf16.bf16", a_operand, b_operand, transposes);      \
  if constexpr (Kind == mma_kind::tf32) CUDASAFE_MMA(k, n, d, "k8.f32.tf32.tf32", a_operand, b_operand, "");               \
  if constexpr (Kind == mma_kind::fp8) CUDASAFE_MMA(k, n, d, "k32.f32" fp8_types, a_operand, b_operand, "")

#define CUDASAFE_NUMBERED_ROW(k, a0, a1, a2, a3, a, b, a_form, b_form, a_rest, b_rest, n, d)       \
  template <>                                                                                      \
  struct mma<8 * (k)> {                                                                            \
    template <mma_kind Kind, bool AInRegisters, int AForm, int BForm>                              \
    __device__ __forceinline__ static void add(float (&sum)[4 * (k)], const mma_inputs& in) {      \
      if constexpr (AInRegisters) {                                                                \
        CUDASAFE_KINDS(k, n, d, "{" CUDASAFE_NAMES(a0, a1, a2, a3) "}", "%" #b, ", %" #b_form,     \
                       ".e%" #a_form "m%" #a_rest ".e%" #b_form "m%" #b_rest);                     \
      } else {                                                                                     \
        CUDASAFE_KINDS(k, n, d, "%" #a, "%" #b, ", %" #a_form ", %" #b_form,                       \
                       ".e%" #a_form "m%" #a_rest ".e%" #b_form "m%" #b_rest);                     \
      }                                                                                            \
    }                                                                                              \
  };
#define CUDASAFE_ROW(k, second, third) \
  CUDASAFE_APPLY(CUDASAFE_NUMBERED_ROW, k, CUDASAFE_G##k, CUDASAFE_G##second, CUDASAFE_G##third)

CUDASAFE_ROW(1, 2, 3) CUDASAFE_ROW(2, 3, 4) CUDASAFE_ROW(3, 4, 5) CUDASAFE_ROW(4, 5, 6)
CUDASAFE_ROW(5, 6, 7) CUDASAFE_ROW(6, 7, 8) CUDASAFE_ROW(7, 8, 9) CUDASAFE_ROW(8, 9, 10)
CUDASAFE_ROW(9, 10, 11) CUDASAFE_ROW(10, 11, 12) CUDASAFE_ROW(11, 12, 13) CUDASAFE_ROW(12, 13, 14)
CUDASAFE_ROW(13, 14, 15) CUDASAFE_ROW(14, 15, 16) CUDASAFE_ROW(15, 16, 17) CUDASAFE_ROW(16, 17, 18)
CUDASAFE_ROW(17, 18, 19) CUDASAFE_ROW(18, 19, 20) CUDASAFE_ROW(19, 20, 21) CUDASAFE_ROW(20, 21, 22)
CUDASAFE_ROW(21, 22, 23) CUDASAFE_ROW(22, 23, 24) CUDASAFE_ROW(23, 24, 25) CUDASAFE_ROW(24, 25, 26)
CUDASAFE_ROW(25, 26, 27) CUDASAFE_ROW(26, 27, 28) CUDASAFE_ROW(27, 28, 29) CUDASAFE_ROW(28, 29, 30)
CUDASAFE_ROW(29, 30, 31) CUDASAFE_ROW(30, 31, 32) CUDASAFE_ROW(31, 32, 33) CUDASAFE_ROW(32, 33, 34)
// clang-format on
#endif

}  // namespace cudasafe::inline CUDASAFE_ABI::detail::ptx
