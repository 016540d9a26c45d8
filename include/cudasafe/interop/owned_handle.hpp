// An owner for any library's handle, such as a cudnnHandle_t or a cufftHandle.
#pragma once

#include <cudasafe/detail/lifetime/context_bound.hpp>
#include <cudasafe/launch/enqueue.hpp>

namespace cudasafe::inline CUDASAFE_ABI {
namespace detail {

template <class T>
concept native_handle = std::is_scalar_v<T>;

template <native_handle Handle, std::move_constructible Destroy>
class handle_state final : public context_bound {
 public:
  handle_state(context_record& home, Destroy destroy)
      : context_bound(home), destroy_(std::move(destroy)) {}

  ~handle_state() override {
    if (!created) return;
    destroy_with("destroying a library's handle", [&] {
      if constexpr (status_code<decltype(destroy_(handle))>) {
        const int code = static_cast<int>(destroy_(handle));
        // After a kernel's fault every call fails, and the next one that can throw says why.
        if (code != 0 && !ends_all_work(context->ended.load()) &&
            !ends_all_work(cudaPeekAtLastError())) {
          report(library_error(
              code,
              message("destroying a library's handle failed", {{"status", code}}, made_at).text()));
        }
      } else {
        destroy_(handle);
      }
      return cudaSuccess;
    });
  }

  Handle handle{};
  bool created = false;

 private:
  Destroy destroy_;
};

}  // namespace detail

/// What `enqueue` takes for an `owned_handle`. Its function receives the `Handle` itself.
template <detail::native_handle Handle>
class handle_ref {
 public:
  /// The handle, if it is an integer. One that is a pointer converts only in `enqueue`.
  operator Handle() const noexcept
    requires(!std::is_pointer_v<Handle>)
  {
    return inside_.data;
  }

 private:
  friend struct detail::access;
  handle_ref(Handle handle, detail::token key) noexcept : inside_{handle, key} {}

  struct {
    Handle data;
    detail::token key;
  } inside_;
};

template <detail::native_handle Handle>
struct argument_traits<handle_ref<Handle>> : detail::addressable_view {};

/// Owns another library's handle or plan. Pass it to `enqueue` as an argument. It is then destroyed
/// only once that work has finished and no graph refers to it, with its device current, at the
/// times when [deleters run](memory.md#when-deleters-run).
///
/// ```cpp
/// const cs::owned_handle<cublasHandle_t> raw(stream, cublasCreate, cublasDestroy);
/// ```
template <detail::native_handle Handle>
class owned_handle {
 public:
  /// Calls `create(Handle*)` with the stream's device current. `destroy(Handle)` will undo that.
  /// Each returns nothing, or a status that is 0 for success.
  ///
  /// @throws library_error or cuda_error if `create` fails, and then `destroy` is not called.
  template <std::invocable<Handle*> Create, std::invocable<Handle> Destroy>
  owned_handle(stream_ref stream, Create create, Destroy destroy, source_line where = {}) {
    detail::require_alive(detail::handle_of(stream), where);
    detail::context_record& home = detail::context_of(detail::handle_of(stream), where);
    const detail::context_guard guard(home, where);
    const detail::relaxed_capture_guard relaxed;
    auto state =
        detail::owner<detail::handle_state<Handle, Destroy>>::make(home, std::move(destroy));
    state->made_at = where;
    if constexpr (std::is_void_v<std::invoke_result_t<Create, Handle*>>) {
      create(&state->handle);
    } else {
      check(create(&state->handle), where);
    }
    state->created = true;
    handle_ = state->handle;
    inside_ = std::move(state);
  }
  CUDASAFE_MOVE_ONLY(owned_handle);

  /// Keeps a buffer's or view's memory alive for as long as the handle is, and returns its address.
  /// Use it for memory that the handle remembers, such as a workspace.
  ///
  /// @pre No graph refers to the handle yet.
  template <detail::gpu_range Range>
  auto* keep(Range&& memory, source_line where = {}) {
    const auto elements = detail::flat_span(memory, where);
    static_assert(
        !detail::holds_views<typename decltype(elements)::value_type>,
        "cudasafe: a handle cannot keep elements that hold views, which could refer back to it");
    detail::resource& state = inside_.checked("owned_handle", where);
    detail::resource_refs kept;
    kept.add(detail::access::inside(elements).key);
    kept.give_to(state, state.device, where);
    return detail::access::inside(elements).data;
  }

  /// The handle, for calls that enqueue no work. Others keep nothing alive.
  [[nodiscard]] Handle native(source_line where = {}) const {
    (void)inside_.checked("owned_handle", where);
    return handle_;
  }

  /// The view that `enqueue` takes. It also converts the owner to that.
  [[nodiscard]] handle_ref<Handle> view(source_line where = {}) const& {
    return detail::access::make_on_host<handle_ref<Handle>>(native(where), inside_.key());
  }
  CUDASAFE_TEMPORARY_VIEW handle_ref<Handle> view() const&&;

 private:
  friend struct detail::access;

  detail::owner<> inside_;
  Handle handle_{};
};

template <detail::native_handle Handle>
struct argument_traits<owned_handle<Handle>> : detail::owner_of_view {};

}  // namespace cudasafe::inline CUDASAFE_ABI
