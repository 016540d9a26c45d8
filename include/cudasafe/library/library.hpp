// The owner of device code that is loaded at run time.
#pragma once

#include <cudasafe/library/loaded_kernel.hpp>
#include <fstream>
#include <sstream>

namespace cudasafe::inline CUDASAFE_ABI {
namespace detail {

template <class Range>
concept byte_range = host_range<const Range> && sizeof(flat_element<const Range>) == 1;

template <class Result, class... Parameters>
auto state_signature(Result (* /*kernel*/)(Parameters...)) {
  static_assert(std::is_void_v<Result>, "cudasafe: a kernel's signature returns void");
  return std::array<stated_parameter, sizeof...(Parameters)>{state_parameter<Parameters>()...};
}

}  // namespace detail

/// Owns a `cudaLibrary_t`. It is unloaded once all work that uses it has finished, and no kernel or
/// graph refers to it.
///
/// ```cpp
/// const cs::library library = cs::library::from_file(KERNELS_FATBIN);
/// ```
class library {
 public:
  /// Loads a cubin, a fatbin or PTX from a range of bytes, which is copied. It is loaded on the
  /// current device now, and on any other at its first launch there.
  ///
  /// @throws usage_error if the image is truncated, is none of the three, or has no code for the
  ///   device. For invalid PTX, the message has the compiler's log.
  template <detail::byte_range Image>
  explicit library(const Image& image, source_line where = {})
      : library({reinterpret_cast<const char*>(std::data(image)), std::size(image)}, {},
                detail::default_context(where), where) {}

  /// Loads PTX from a null-terminated string.
  template <std::convertible_to<const char*> Text>
    requires std::is_pointer_v<Text>
  explicit library(const Text& ptx, source_line where = {})
      : library(std::string_view(ptx != nullptr ? ptx : ""), where) {}

  /// Makes an empty library, to be assigned to.
  library() = default;
  CUDASAFE_MOVE_ONLY(library);

  /// Loads the image in a file.
  /// @throws usage_error also if the file cannot be opened.
  [[nodiscard]] static library from_file(const std::string& path, source_line where = {}) {
    const std::ifstream file(path, std::ios::binary);
    if (!file) detail::fail("the file cannot be opened", {{"path", path.c_str()}}, where);
    std::ostringstream image;
    image << file.rdbuf();
    return library(image.view(), where);
  }

  /// Returns the kernel with this name and signature. The name is its symbol, or its C++ name, such
  /// as `"blas::scale<float>"`. Its parameters are pointers and numbers.
  ///
  /// @throws usage_error if there is no such kernel, or the signature differs from its parameters.
  ///   Their number and sizes are always compared, and their types as far as the image shows them.
  ///
  /// ```cpp
  /// const auto saxpy = library.kernel<void(float, const float*, float*, long)>("saxpy");
  /// ```
  template <detail::function_type Signature>
  [[nodiscard]] loaded_kernel<Signature> kernel(std::string_view name,
                                                source_line where = {}) const {
    detail::library_state& state = inside_.checked("library", where);
    return detail::access::make_on_host<loaded_kernel<Signature>>(
        state, state.find(name, detail::state_signature(static_cast<Signature*>(nullptr)), where));
  }

  /// The names of all kernels, sorted.
  [[nodiscard]] std::vector<std::string> kernel_names(source_line where = {}) const {
    return inside_.checked("library", where).kernel_names(where);
  }

  /// Returns a view of the `__device__` or `__constant__` variable with this symbol, on the device
  /// that was current when the library was loaded.
  ///
  /// @throws usage_error if there is no such variable, or its size is no multiple of `T`'s.
  template <element T>
  [[nodiscard]] device_span<T> variable(const std::string& symbol, source_line where = {}) const& {
    static_assert(detail::require_reinterpretable<std::byte, T>());
    const detail::library_state& state = inside_.checked("library", where);
    const detail::context_guard guard(*state.context, where);
    const detail::relaxed_capture_guard relaxed;
    void* address = nullptr;
    std::size_t bytes = 0;
    const cudaError_t status = detail::clear_last_error(
        cudaLibraryGetGlobal(&address, &bytes, state.native, symbol.c_str()));
    if (status == cudaErrorSymbolNotFound)
      detail::fail("the library has no such variable", {{"name", symbol.c_str()}}, where);
    detail::require(status, "finding a library's variable", where);
    return detail::make_span(static_cast<std::byte*>(address), bytes, inside_.key())
        .template as<T>(where);
  }
  template <element T>
  CUDASAFE_TEMPORARY_VIEW device_span<T> variable(const std::string&) const&&;

  /// The CUDA handle, which the library still owns.
  [[nodiscard]] cudaLibrary_t native(source_line where = {}) const {
    return inside_.checked("library", where).native;
  }

 private:
  friend struct detail::access;

  library(std::string image, detail::compiler_notes notes, detail::context_record& home,
          source_line where)
      : inside_(detail::owner<detail::library_state>::make(home, std::move(notes))) {
    inside_->made_at = where;
    inside_->load(std::move(image), where);
  }

  detail::owner<detail::library_state> inside_;
};

}  // namespace cudasafe::inline CUDASAFE_ABI
