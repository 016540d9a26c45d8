// Applies a function to each element of several views, with vector loads and stores.
#pragma once

#include <cudasafe/kernel/detail/chunks.hpp>
#include <cudasafe/launch/for_each.hpp>

namespace cudasafe::inline CUDASAFE_ABI {
namespace detail {

// Longer chunks would not fit in registers. Such large elements need no help to be read quickly.
template <element... Types>
inline constexpr bool has_short_chunks = chunk_length<Types...> * (sizeof(Types) + ...) <= 384;

// The elements from `first` are handled in `count` chunks, and those on either side one by one.
struct chunk_range {
  index64 first;
  index64 count;
};

// The chunks start where the output is aligned, to a cache line if possible. They leave a chunk's
// length at each end, so that their loads stay inside the inputs.
inline chunk_range plan_chunks(const endpoint& out, index64 length) noexcept {
  for (const std::uintptr_t alignment : {std::uintptr_t{128}, std::uintptr_t{vector_bytes}}) {
    for (index64 first = length; first < length + alignment; ++first) {
      if ((reinterpret_cast<std::uintptr_t>(out.address) + first * out.element_bytes) % alignment ==
          0)
        return {min(first, out.count), max(out.count - first - length, 0) / length};
    }
  }
  return {0, 0};
}

template <element Out, std::size_t Length, class Function, element... In>
__device__ __forceinline__ void transform_chunk(Out* out, Function& function,
                                                const chunk<In, Length>&... in) {
  chunk<Out, Length> results;
#pragma unroll
  for (std::size_t i = 0; i < Length; ++i) results.set(i, function(in.get(i)...));
  results.store(out);
}

template <class Function, element Out, element... In>
static __global__ void transform_kernel(chunk_range chunks, Function function, device_span<Out> out,
                                        device_span<const In>... in) {
  constexpr std::size_t length = chunk_length<Out, In...>;
  if constexpr (has_short_chunks<Out, In...>) {
    if (const index64 number = thread_index(); number < chunks.count) {
      const std::int64_t at = chunks.first + number * length;
      transform_chunk(out.data() + at, function, chunk<In, length>(in.data() + at)...);
    }
  }
  const index64 in_chunks = chunks.count * length;
  if (const index64 number = thread_index(); number < out.size() - in_chunks) {
    const index64 at = number < chunks.first ? number : number + in_chunks;
    out[at] = function(in[at]...);
  }
}

inline void check_transform_input(const endpoint& out, const endpoint& in, source_line where) {
  expect(in.count == out.count, "a transform's views must have the same length",
         {"input", in.count}, {"output", out.count}, where);
  expect(!overlap(in, out) || (in.address == out.address && in.element_bytes == out.element_bytes),
         "a transform's output may be one of its inputs, but must not overlap one otherwise",
         {"length", out.count}, {}, where);
}

}  // namespace detail

/// Enqueues `out[i] = function(inputs[i]...)` for every `i`. The buffers or spans may have any
/// element types and any alignment, and are accessed in 16-byte vectors. `out` may also be an
/// input. The function is checked and kept alive as an argument of `launch` is.
///
/// @throws usage_error if the lengths differ, `out` partly overlaps an input, or a view's owner has
///   been destroyed.
///
/// ```cpp
/// cs::transform(stream, y, [a] __device__(float p, float q) { return a * p + q; }, x, y);
/// ```
template <detail::gpu_range Out, detail::functor Function, detail::gpu_range... Inputs>
CUDASAFE_PER_FILE void transform(detail::stream_at stream, Out&& out, const Function& function,
                                 const Inputs&... inputs) {
  using result = detail::flat_element<Out>;
  if constexpr (detail::require_fill_target<Out>()) {
    const detail::endpoint target = detail::endpoint_at(out, stream.where);
    (detail::check_transform_input(target, detail::endpoint_at(inputs, stream.where), stream.where),
     ...);
    constexpr std::size_t length =
        detail::chunk_length<result, detail::flat_element<const Inputs>...>;
    // The sanitizer sees only subscripts, which chunks do not use.
    const detail::chunk_range chunks =
        !CUDASAFE_SANITIZE &&
                detail::has_short_chunks<result, detail::flat_element<const Inputs>...>
            ? detail::plan_chunks(target, length)
            : detail::chunk_range{};
    launch(stream, cover(max(chunks.count, target.count - chunks.count * length)),
           detail::transform_kernel<typename detail::passed_as<Function>::type, result,
                                    std::remove_const_t<detail::flat_element<const Inputs>>...>,
           chunks, function, detail::flat_span(out, stream.where),
           detail::flat_span(inputs, stream.where)...);
  }
}

}  // namespace cudasafe::inline CUDASAFE_ABI
