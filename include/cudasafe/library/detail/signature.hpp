// Compares the signature that a caller states with what is known of a loaded kernel's parameters.
#pragma once

#include <algorithm>
#include <array>
#include <cudasafe/core/detail/type_name.hpp>
#include <cudasafe/detail/arguments/inspect.hpp>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace cudasafe::inline CUDASAFE_ABI::detail {

struct stated_parameter {
  std::size_t bytes;
  std::size_t alignment;
  bool is_scalar;
  bool is_float;
  std::string type;
};

template <class Parameter>
stated_parameter state_parameter() {
  static_assert(std::is_pointer_v<Parameter> ||
                    (inspect<Parameter>().problem == flaw::none && !holds_views<Parameter>),
                "cudasafe: a loaded kernel takes pointers and numbers; state float* for a span of "
                "float, and pass the buffer as usual");
  // NOLINTNEXTLINE(bugprone-sizeof-expression): it may be a pointer
  return {sizeof(Parameter), alignof(Parameter), std::is_scalar_v<Parameter>,
          std::is_floating_point_v<Parameter>, type_name<Parameter>()};
}

// A demangled function, or function type, in its parts.
struct declaration {
  std::string name;
  std::vector<std::string> parameters;
};

inline declaration parse_declaration(std::string_view text) {
  declaration parsed;
  if (!text.ends_with(')')) return parsed;
  std::size_t end = text.size() - 1;
  std::size_t at = end;
  for (int depth = 0; at > 0 && depth >= 0;) {
    const char next = text[--at];
    depth += next == ')' || next == '>' ? 1 : next == '(' || next == '<' ? -1 : 0;
    if (depth >= 0 && (depth > 0 || next != ',')) continue;
    const std::size_t first = at + (next == ',' ? 2 : 1);
    if (first < end) parsed.parameters.emplace_back(text.substr(first, end - first));
    end = at;
  }
  std::ranges::reverse(parsed.parameters);
  parsed.name = text.substr(0, at);
  if (parsed.name.starts_with("void ")) parsed.name.erase(0, 5);  // A template has a result type.
  return parsed;
}

inline std::string without(std::string text, std::string_view part) {
  for (std::size_t at = 0; (at = text.find(part, at)) != std::string::npos;)
    text.erase(at, part.size());
  return text;
}

// A demangled type, such as "float const* const*", in the parts that matter to a launch.
struct parameter_type {
  explicit parameter_type(const std::string& text)
      : base(text.substr(0, text.find_last_of('>') + 1)) {
    const std::string rest = without(without(text.substr(base.size()), " volatile"), " restrict");
    const std::string target = rest.substr(0, rest.find('*'));
    pointers = std::ranges::count(rest, '*');
    is_const = target.ends_with(" const");
    base += without(target, " const");
    // Each pair has one representation, and compilers differ in which of them a typedef names.
    if (base.ends_with("long long")) base.erase(base.size() - 5);
    if (base == "signed char") base = "char";
  }

  // Two programs may give one struct different names, so only these names prove a difference.
  [[nodiscard]] bool is_built_in() const {
    constexpr std::array<std::string_view, 15> names{
        "bool",  "char",   "short", "int",   "long",      "longlong", "float",      "double",
        "uchar", "ushort", "uint",  "ulong", "ulonglong", "__half",   "__nv_bfloat"};
    const std::string stem =
        without(base.substr(0, base.find_last_not_of("0123456789") + 1), "unsigned ");
    return std::ranges::count(names, stem) > 0;
  }

  std::string base;
  std::ptrdiff_t pointers;
  bool is_const;
};

inline bool may_stand_for(const parameter_type& stated, const parameter_type& real) {
  if (real.pointers > 0 && stated.is_const && !real.is_const) return false;
  if (stated.base == "void" || real.base == "void") return stated.pointers > 0 && real.pointers > 0;
  return stated.pointers == real.pointers &&
         (stated.base == real.base || !stated.is_built_in() || !real.is_built_in());
}

// The declarations of an entry's parameters, such as ".param .f32 scale", if `ptx` has that entry.
inline std::vector<std::string_view> ptx_parameters(std::string_view ptx,
                                                    const std::string& symbol) {
  std::vector<std::string_view> found;
  const std::size_t entry = ptx.find(".entry " + symbol + "(");
  if (entry == std::string_view::npos) return found;
  const std::string_view all = ptx.substr(entry, ptx.find(')', entry) - entry);
  for (std::size_t at = 0; (at = all.find(".param", at + 1)) != std::string_view::npos;)
    found.push_back(all.substr(at, all.find(',', at) - at));
  return found;
}

struct parameter_layout {
  std::size_t offset = 0;
  std::size_t bytes = 0;
};

// The layout is always known. The types are known from a C++ name, and PTX shows which are floats.
struct real_parameters {
  std::vector<parameter_layout> layout;
  std::vector<std::string> types;
  std::vector<std::string_view> in_ptx;

  // Returns the first difference in words, if there is one.
  [[nodiscard]] std::optional<std::string> difference_from(
      std::span<const stated_parameter> stated) const {
    using std::to_string;
    if (stated.size() != layout.size())
      return "it has " + to_string(layout.size()) + " parameters, not " + to_string(stated.size());
    std::size_t offset = 0;
    for (std::size_t i = 0; i < stated.size(); offset += stated[i++].bytes) {
      const stated_parameter& own = stated[i];
      const auto differs = [&](const std::string& real) {
        return "parameter " + to_string(i + 1) + " is " + real + ", not " + own.type;
      };
      if (types.size() == stated.size() &&
          !may_stand_for(parameter_type(own.type), parameter_type(types[i])))
        return differs(types[i]);
      offset = (offset + own.alignment - 1) / own.alignment * own.alignment;
      if (own.bytes != layout[i].bytes || offset != layout[i].offset - layout[0].offset)
        return differs(to_string(layout[i].bytes) + " bytes at offset " +
                       to_string(layout[i].offset));
      if (in_ptx.size() != stated.size() || !own.is_scalar) continue;
      const auto has = [&](const char* part) { return in_ptx[i].find(part) != std::string::npos; };
      if (!own.is_float && (has(".f32") || has(".f64"))) return differs("a floating-point number");
      if (own.is_float && (has(".u32") || has(".s32") || has(".u64") || has(".s64")))
        return differs("an integer or a pointer");
    }
    return std::nullopt;
  }
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
