// Compiles CUDA C++ at run time. Link `CUDA::nvrtc`.
#pragma once

#include <nvrtc.h>

#include <cudasafe/library.hpp>
#include <memory>

namespace cudasafe::inline CUDASAFE_ABI {

/// NVRTC has refused a source or its options. `what()` ends with the compiler's log.
class CUDASAFE_PROCESS_WIDE compile_error : public usage_error {
 public:
  using usage_error::usage_error;
};

/// A file that a source can include.
struct source_header {
  std::string name;  ///< As it is written after `#include`.
  std::string text;  ///< Its contents.
};

/// The options of `compile`. Name those that you set, in this order.
struct compile_options {
  /// Kernels as C++ names them, such as `"scale<float>"`. A template must be listed to be
  /// instantiated. An `extern "C"` kernel must be listed for its parameters' types to be known.
  std::vector<std::string> kernels = {};
  /// NVRTC's options. Without an architecture among them, it is the current device's.
  std::vector<std::string> flags = {};
  std::vector<source_header> headers = {};  ///< Files that the source can include.
  std::string name = "source.cu";           ///< The source's name in the log.
};

namespace detail {

class nvrtc_program {
 public:
  nvrtc_program(std::string source, const compile_options& options, source_line where)
      : where_(where) {
    // The mangled name of an instance of this shows a kernel's type, even if its own name does not.
    source += "\ntemplate <class> __device__ char cudasafe_type_of;\n";
    std::vector<const char*> names;
    std::vector<const char*> texts;
    for (const source_header& header : options.headers) {
      names.push_back(header.name.c_str());
      texts.push_back(header.text.c_str());
    }
    nvrtcProgram made = nullptr;
    require(nvrtcCreateProgram(&made, source.c_str(), options.name.c_str(),
                               narrow<int>(names.size(), where), texts.data(), names.data()));
    program_.reset(made);
    for (const std::string& kernel : options.kernels) {
      require(nvrtcAddNameExpression(made, kernel.c_str()));
      require(nvrtcAddNameExpression(made, type_probe(kernel).c_str()));
    }
  }

  void compile(const std::vector<std::string>& given, int capability) const {
    const std::string own = "-arch=sm_" + std::to_string(capability);
    std::vector<const char*> flags;
    const auto names_architecture = [](const std::string& flag) {
      return flag.starts_with("-arch") || flag.starts_with("--gpu-architecture");
    };
    if (std::ranges::none_of(given, names_architecture)) flags.push_back(own.c_str());
    for (const std::string& flag : given) flags.push_back(flag.c_str());
    const nvrtcResult status =
        nvrtcCompileProgram(program_.get(), narrow<int>(flags.size(), where_), flags.data());
    if (status == NVRTC_ERROR_COMPILATION || status == NVRTC_ERROR_INVALID_OPTION) {
      const message heading("the source does not compile", {}, where_);
      raise(compile_error(heading.text() +
                          ("\n" + output(nvrtcGetProgramLogSize, nvrtcGetProgramLog))));
    }
    require(status);
  }

  // It is empty if the architecture is a virtual one.
  [[nodiscard]] std::string cubin() const { return output(nvrtcGetCUBINSize, nvrtcGetCUBIN); }

  [[nodiscard]] compiler_notes notes(const std::vector<std::string>& kernels) const {
    compiler_notes known{output(nvrtcGetPTXSize, nvrtcGetPTX), {}};
    for (const std::string& kernel : kernels) {
      const std::string probe = demangled(lowered(type_probe(kernel)));
      known.kernels[kernel] = {lowered(kernel),
                               parse_declaration(probe.substr(0, probe.rfind(')') + 1)).parameters};
    }
    return known;
  }

 private:
  struct destroyer {
    void operator()(nvrtcProgram program) const noexcept { nvrtcDestroyProgram(&program); }
  };

  static std::string type_probe(const std::string& kernel) {
    return "&cudasafe_type_of<decltype(+(" + kernel + "))>";
  }

  void require(nvrtcResult status) const {
    if (status == NVRTC_SUCCESS) return;
    raise(library_error(
        status, message("NVRTC failed", {{"status", nvrtcGetErrorString(status)}}, where_).text()));
  }

  [[nodiscard]] const char* lowered(const std::string& expression) const {
    const char* symbol = nullptr;
    require(nvrtcGetLoweredName(program_.get(), expression.c_str(), &symbol));
    return symbol;
  }

  [[nodiscard]] std::string output(nvrtcResult (*measure)(nvrtcProgram, std::size_t*),
                                   nvrtcResult (*read)(nvrtcProgram, char*)) const {
    std::size_t bytes = 0;
    require(measure(program_.get(), &bytes));
    std::string text(bytes, '\0');
    if (bytes > 0) require(read(program_.get(), text.data()));
    return text;
  }

  std::unique_ptr<std::remove_pointer_t<nvrtcProgram>, destroyer> program_;
  source_line where_;
};

}  // namespace detail

/// Compiles `source` for the current device, and loads it. The source cannot include cudasafe.
///
/// @throws compile_error if the source or an option is invalid.
/// @throws usage_error if the options name an architecture that the device cannot run.
///
/// ```cpp
/// const cs::library library = cs::compile(source, {.kernels = {"saxpy"}});
/// ```
[[nodiscard]] inline library compile(std::string_view source, const compile_options& options = {},
                                     source_line where = {}) {
  detail::context_record& home = detail::default_context(where);
  const detail::nvrtc_program program(std::string(source), options, where);
  program.compile(options.flags, detail::device_from_id(home.device).compute_capability(where));
  detail::compiler_notes notes = program.notes(options.kernels);
  std::string image = program.cubin();
  if (image.empty()) image = notes.ptx;
  return detail::access::make_on_host<library>(std::move(image), std::move(notes), home, where);
}

}  // namespace cudasafe::inline CUDASAFE_ABI
