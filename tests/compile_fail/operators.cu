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
