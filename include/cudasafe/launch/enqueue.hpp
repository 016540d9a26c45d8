// Calls stream-ordered C libraries with raw pointers, while keeping the memory alive.
#pragma once

#include <cudasafe/launch/detail/arguments.hpp>
#include <cudasafe/runtime/stream.hpp>

#if CUDASAFE_SANITIZE && defined(__CUDACC__)
#include <cudasafe/launch/detail/stream_delay.hpp>
#endif

namespace cudasafe::inline CUDASAFE_ABI {
namespace detail {

// The parameter types that follow the stream in a function or lambda. A generic lambda has none
// that can be deduced, so `type` is then missing.
template <class Signature>
struct parameters_after_stream {};
template <class Result, class Stream, class... Parameters, bool Noexcept>
struct parameters_after_stream<Result (*)(Stream, Parameters...) noexcept(Noexcept)> {
  using type = type_list<std::remove_cvref_t<Parameters>...>;
};
template <class Result, class Class, class... Parameters, bool Noexcept>
struct parameters_after_stream<Result (Class::*)(Parameters...) noexcept(Noexcept)>
    : parameters_after_stream<Result (*)(Parameters...)> {};
template <class Result, class Class, class... Parameters, bool Noexcept>
struct parameters_after_stream<Result (Class::*)(Parameters...) const noexcept(Noexcept)>
    : parameters_after_stream<Result (*)(Parameters...)> {};
template <class Function>
  requires requires { &Function::operator(); }
struct parameters_after_stream<Function>
    : parameters_after_stream<decltype(&Function::operator())> {};

// The type that a generic lambda receives for an argument: a raw pointer for a view that has one,
// and a built-in integer for an index64.
template <class View>
auto generic_parameter() {
  if constexpr (trusted_value<View>) {
    return std::type_identity<decltype(View::value)>{};
  } else if constexpr (has_pointer<View>) {
    return std::type_identity<pointer_of<View>>{};
  } else {
    return std::type_identity<builtin_number<std::decay_t<View>>>{};
  }
}

template <class Function, class... Views>
auto parameters_of() {
  if constexpr (requires { typename parameters_after_stream<Function>::type; }) {
    return typename parameters_after_stream<Function>::type{};
  } else {
    return type_list<typename decltype(generic_parameter<Views>())::type...>{};
  }
}

// The submission around a call to outside code that enqueues work on the stream.
class library_call : public submission {
 public:
  library_call(const stream_at& at, resource_refs& used)
      : submission(exposed(at), used, work_kind::kernel, at.where) {
    declare({operation_kind::library_call});
    process_state<diagnostics>().note_launch("an enqueued function", at.where);
  }

 private:
  // Marks the stream's handle as exposed, because the outside code may keep it and use it later.
  static const stream_handle& exposed(const stream_at& at) {
    expose(handle_of(at.stream), at.where);
    return handle_of(at.stream);
  }
};

// CUB and Thrust treat any pending last error as their own: they fail with it, and clear it.
inline void clear_earlier_error() noexcept { (void)cudaGetLastError(); }

template <class Function, class... Parameters>
void call_library(const stream_at& at, resource_refs& used, Function& function,
                  Parameters... parameters) {
  using result = decltype(function(cudaStream_t{}, parameters...));
  static_assert(
      std::is_void_v<result> || status_code<result>,
      "cudasafe: an enqueued function returns nothing, or a status that is 0 for success");
  library_call work(at, used);
  if constexpr (status_code<result>) {
    const result status = function(work.stream(), parameters...);
    if (is_in_progress(status)) work.continues_later();
    check(status, at.where);
  } else {
    // An error that was already pending belongs to the caller, so it is neither thrown nor cleared.
    const cudaError_t earlier = cudaPeekAtLastError();
    function(work.stream(), parameters...);
    if (const cudaError_t left = cudaPeekAtLastError(); left != earlier)
      require(left, "an enqueued function", at.where);
  }
}

template <class... Parameters, std::size_t... Position, class Function, class... Arguments>
void enqueue_as(type_list<Parameters...> /*types*/, std::index_sequence<Position...> /*positions*/,
                const stream_at& at, Function& function, Arguments&... arguments) {
  constexpr bool same_count = sizeof...(Arguments) == sizeof...(Parameters);
  static_assert(
      same_count,
      "cudasafe: the function must take a cudaStream_t, then one parameter for each argument");
  if constexpr (same_count) {
    if constexpr ((require_argument<Position + 1, Parameters,
                                    adapted_type<Parameters, Arguments>>() &&
                   ...)) {
      resource_refs used;
      [[maybe_unused]] conversion_context context{used, at.where};
      call_library(at, used, function,
                   convert<Parameters>(adapt<Parameters>(arguments, at.where), context)...);
    }
  }
}

}  // namespace detail

/// Calls `function(cudaStream_t, arguments...)` immediately, with the stream's device current.
/// Owners and views arrive as raw pointers, and indices as built-in integers. The arguments' memory
/// stays alive until the work that `function` enqueued on the stream has finished. Capture library
/// handles and host scalars in the function, but not device memory, since captures are not tracked.
///
/// @pre `function` enqueues its work on the stream that it is given, before it returns.
/// @throws usage_error if a view's owner has been destroyed, the stream's device cannot access an
///   argument's memory, or an integer does not fit its parameter.
/// @throws cuda_error if `function` returns a failing `cudaError_t`, or returns nothing and leaves
///   a new CUDA last error. For `cudaErrorMemoryAllocation` the exception is `out_of_memory`.
/// @throws library_error if `function` returns another status that is not 0 or `ncclInProgress`.
///
/// ```cpp
/// cs::enqueue(
///     stream,
///     [](cudaStream_t on, void* to, std::size_t count) {
///       return cudaMemsetAsync(to, 4, count, on);
///     },
///     bytes, bytes.size());
/// ```
template <std::move_constructible Function, class... Arguments>
void enqueue(detail::stream_at stream, Function function, Arguments&&... arguments) {
  detail::enqueue_as(detail::parameters_of<Function, detail::view_type<Arguments>...>(),
                     std::index_sequence_for<Arguments...>{}, stream, function, arguments...);
}

}  // namespace cudasafe::inline CUDASAFE_ABI
