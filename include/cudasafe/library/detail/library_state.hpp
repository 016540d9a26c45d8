// Loads a library, and finds its kernels.
#pragma once

#include <cudasafe/detail/lifetime/context_bound.hpp>
#include <cudasafe/launch/config.hpp>
#include <cudasafe/library/detail/image.hpp>
#include <cudasafe/library/detail/signature.hpp>
#include <map>
#include <set>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// What a compiler knows of an image, beyond what the image shows.
struct compiler_notes {
  struct kernel {
    std::string symbol;
    std::vector<std::string> parameters;
  };

  std::string ptx;
  std::map<std::string, kernel, std::less<>> kernels;  // by the expressions that name them
};

// A fault's report can name a kernel long after its library has gone, so names are never freed.
inline loaded_identity identify_loaded(const char* symbol) {
  static auto& names = *new std::set<std::string>;
  static mutex guard;
  static atomic<std::uint32_t> count;
  const scoped_lock lock(guard);
  // Each shared library may have a `count` of its own, so its address is part of the serial.
  return {hash_of(word_of(&count)) + count.fetch_add(1), names.emplace(symbol).first->c_str()};
}

struct found_kernel {
  cudaKernel_t handle;
  loaded_identity identity;
};

class library_state final : public context_bound {
 public:
  library_state(context_record& home, compiler_notes notes)
      : context_bound(home), notes_(std::move(notes)) {
    custom_access_bits = 0;  // CUDA loads a library into each context that uses it.
  }

  ~library_state() override {
    if (native != nullptr)
      destroy_with("unloading a library", [&] { return cudaLibraryUnload(native); });
  }

  void load(std::string image, source_line where) {
    image_ = std::move(image);
    if (check_image(image_, where)) notes_.ptx = image_;
    const context_guard guard(*context, where);
    const relaxed_capture_guard relaxed;
    cudaJitOption options[] = {cudaJitErrorLogBuffer, cudaJitErrorLogBufferSizeBytes};
    cudaLibrary_t loaded = nullptr;
    cudaError_t status = cudaLibraryLoadData(&loaded, image_.c_str(), options, option_values_, 2,
                                             nullptr, nullptr, 0);
    if (status == cudaSuccess) {
      native = loaded;
      // Lazy loading would put off every error until the first launch.
      void* module = nullptr;
      status = driver_function<cudaError_t(void**, cudaLibrary_t)>("cuLibraryGetModule", where)(
          &module, native);
    }
    if (blames_image(clear_last_error(status))) {
      message text("the image cannot be loaded on this device",
                   {{"because", cudaGetErrorString(status)}, {"device", device}}, where);
      if (log_[0] != '\0') text.add("\n").add(log_);
      raise(usage_error(text.text()));
    }
    require(status, "loading a library", where);
  }

  [[nodiscard]] found_kernel find(std::string_view name, std::span<const stated_parameter> stated,
                                  source_line where) const {
    const context_guard guard(*context, where);
    const relaxed_capture_guard relaxed;
    const auto noted = notes_.kernels.find(name);
    const bool is_noted = noted != notes_.kernels.end();
    const std::string wanted =
        without(std::string(name.substr(name.starts_with("::") ? 2 : 0)), " ");
    std::string others;
    std::optional<std::string> difference;
    std::optional<found_kernel> found;
    for (cudaKernel_t kernel : kernels(where)) {
      const char* const symbol = symbol_of(kernel, where);
      const declaration plain = declaration_of(symbol);
      others += (others.empty() ? "" : " ") + plain.name;
      if (is_noted ? noted->second.symbol != symbol
                   : name != symbol && wanted != without(plain.name, " "))
        continue;
      const real_parameters real{layout_of_parameters(kernel, where),
                                 is_noted ? noted->second.parameters : plain.parameters,
                                 ptx_parameters(notes_.ptx, symbol)};
      if (auto differs = real.difference_from(stated)) {
        difference = std::move(differs);
      } else if (!found ||
                 std::ranges::equal(real.types, stated, {}, {}, &stated_parameter::type)) {
        found = {kernel, identify_loaded(symbol)};
      }
    }
    if (found) return *found;
    const std::string asked(name);
    if (difference) {
      fail("the stated signature is not the kernel's",
           {{"kernel", asked.c_str()}, {"because", difference->c_str()}}, where);
    }
    fail("the library has no such kernel",
         {{"name", asked.c_str()}, {"it has", others.empty() ? "none" : others.c_str()}}, where);
  }

  [[nodiscard]] std::vector<std::string> kernel_names(source_line where) const {
    const context_guard guard(*context, where);
    const relaxed_capture_guard relaxed;
    std::vector<std::string> names;
    for (cudaKernel_t kernel : kernels(where))
      names.push_back(declaration_of(symbol_of(kernel, where)).name);
    std::ranges::sort(names);
    return names;
  }

  cudaLibrary_t native = nullptr;

 private:
  static bool blames_image(cudaError_t status) noexcept {
    return status == cudaErrorInvalidPtx || status == cudaErrorUnsupportedPtxVersion ||
           status == cudaErrorNoKernelImageForDevice || status == cudaErrorInvalidKernelImage ||
           status == cudaErrorInvalidSource || status == cudaErrorSharedObjectSymbolNotFound;
  }

  static declaration declaration_of(const char* symbol) {
    declaration plain;
    if (std::string_view(symbol).starts_with("_Z")) plain = parse_declaration(demangled(symbol));
    if (plain.name.empty()) plain.name = symbol;
    return plain;
  }

  [[nodiscard]] std::vector<cudaKernel_t> kernels(source_line where) const {
    unsigned count = 0;
    require(cudaLibraryGetKernelCount(&count, native), "listing a library's kernels", where);
    std::vector<cudaKernel_t> all(count);
    if (count > 0)
      require(cudaLibraryEnumerateKernels(all.data(), count, native), "listing a library's kernels",
              where);
    return all;
  }

  static const char* symbol_of(cudaKernel_t kernel, source_line where) {
    const char* symbol = nullptr;
    require(driver_function<cudaError_t(const char**, cudaKernel_t)>("cuKernelGetName", where,
                                                                     12030)(&symbol, kernel),
            "reading a kernel's name", where);
    return symbol;
  }

  // The driver has no count of parameters, but refuses an index past the last.
  static std::vector<parameter_layout> layout_of_parameters(cudaKernel_t kernel,
                                                            source_line where) {
    auto* const read =
        driver_function<cudaError_t(cudaKernel_t, std::size_t, std::size_t*, std::size_t*)>(
            "cuKernelGetParamInfo", where, 12040);
    for (std::vector<parameter_layout> all;;) {
      parameter_layout next;
      const cudaError_t status = read(kernel, all.size(), &next.offset, &next.bytes);
      if (status == cudaErrorInvalidValue) return all;
      require(status, "reading a kernel's parameters", where);
      all.push_back(next);
    }
  }

  compiler_notes notes_;
  // The driver may use these again, when it loads the library into another context.
  std::string image_;
  char log_[4096] = {};
  void* option_values_[2] = {log_, pointer_in<char>(sizeof log_ - 1)};
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
