// The signatures of PyTorch operators. These call the check that define_operator starts with, which
// needs none of PyTorch's headers.
#include <cudasafe/interop/detail/operator_signature.hpp>

namespace cs = cudasafe;
using cs::detail::require_operator;

using matrix = cs::device_mdspan<const float, cs::dims<2>>;
using sum_rows = void (*)(cs::stream_ref, matrix, cs::device_span<float>);

#ifdef MISTAKE_malformed_signature  // expect: write an operator's signature as
static_assert(require_operator<"sum(Tensor x) -> Tensor", sum_rows>());
#else
static_assert(require_operator<"sum(x[m, n]) -> y[m]", sum_rows>());
#endif

#ifdef MISTAKE_pointer_operand  // expect: take a stream_ref and then views and numbers
static_assert(require_operator<"clear(x, n=1)", void (*)(cs::stream_ref, float*, int)>());
#else
static_assert(require_operator<"clear(x, n=1)", void (*)(cs::stream_ref, matrix, int)>());
#endif

#ifdef MISTAKE_number_written  // expect: Python cannot see a write to a number
static_assert(require_operator<"sum(x, total)", void (*)(cs::stream_ref, matrix, float&)>());
#else
static_assert(require_operator<"sum(x, total)", void (*)(cs::stream_ref, matrix&, const float&)>());
#endif

#ifdef MISTAKE_signature_rank  // expect: the signature must name each parameter
static_assert(require_operator<"sum(x[m]) -> y[m]", sum_rows>());
#else
static_assert(require_operator<"sum(x[..., n]) -> (y[...])", sum_rows>());
#endif

#ifdef MISTAKE_unknown_result  // expect: a result is a writable view
static_assert(require_operator<"sum(x[m, n]) -> y[k]", sum_rows>());
#else
static_assert(require_operator<"sum(x, y)", sum_rows>());
#endif

using scale = void (*)(const cs::stream_ref&, const matrix&, bool, double) noexcept;
#ifdef MISTAKE_operator_default  // expect: a default is a finite number
static_assert(require_operator<"scale(x, exact=false, by=1)", scale>());
#else
static_assert(require_operator<"scale(x, exact=False, by=-1.5e-3)", scale>());
#endif

#ifdef MISTAKE_axis_arithmetic  // expect: an axis is one label or one number
static_assert(require_operator<"sum(x[m, n]) -> y[2m]", sum_rows>());
#else
static_assert(require_operator<"sum(in[m, n])\n\t-> out[2]", sum_rows>());
#endif

#ifdef MISTAKE_keyword_twice  // expect: an operator's arguments have different names
static_assert(require_operator<"sum(in, in_)", sum_rows>());
#else
static_assert(require_operator<"sum(x, x_)", sum_rows>());
#endif

constexpr bool all_suit(cs::detail::operand_kind kind, bool expected, auto... defaults) {
  return ((cs::detail::is_default_for(defaults, {.kind = kind}) == expected) && ...);
}
using cs::detail::operand_kind;
static_assert(all_suit(operand_kind::real, true, ".5", "-.5", "+1", "1.", "1E-5", "1e+300"));
static_assert(all_suit(operand_kind::real, false, ".", "1.2.3", "1e", "1e999", "1e-999", "e5",
                       "--1", "1e5.0", "1f"));
static_assert(all_suit(operand_kind::integer, true, "-1", "+1", "9223372036854775807"));
static_assert(all_suit(operand_kind::integer, false, "1.0", "1e3", "9223372036854775808"));
