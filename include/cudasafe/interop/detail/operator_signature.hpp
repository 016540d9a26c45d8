// Parses the signature of a PyTorch operator, such as "transpose(in[m, n]) -> out[n, m]", and
// compares it with a function's parameters.
#pragma once

#include <algorithm>
#include <array>
#include <cudasafe/interop/detail/python_words.hpp>
#include <cudasafe/layout/device_mdspan.hpp>
#include <cudasafe/memory/index_span.hpp>
#include <cudasafe/runtime/stream.hpp>
#include <optional>
#include <span>
#include <string_view>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// A string literal as a template argument.
template <std::size_t Size>
struct signature_text {
  consteval signature_text(const char (&given)[Size]) { std::copy_n(given, Size, letters); }
  char letters[Size] = {};
};

struct stated_argument {
  std::string_view name;
  std::string_view default_value;
  bool has_shape = false;
  bool has_batch = false;  // The shape starts with "...", which is not among `axes`.
  std::size_t rank = 0;
  std::array<std::string_view, 8> axes = {};

  [[nodiscard]] constexpr std::span<const std::string_view> labels() const {
    return {axes.data(), rank};
  }
};

class operator_signature {
 public:
  constexpr explicit operator_signature(std::string_view text) : rest_(text) {
    name = word();
    is_valid = is_identifier(name) && !is_keyword(name) && take("(") && list();
    inputs = count;
    if (is_valid && take("->")) is_valid = take("(") ? list() : argument();
    is_valid = is_valid && take("") && rest_.empty();
  }

  std::string_view name;
  std::array<stated_argument, 32> arguments = {};  // The inputs, and then the results.
  std::size_t inputs = 0;
  std::size_t count = 0;
  bool is_valid = false;

 private:
  constexpr bool take(std::string_view token) {
    while (rest_.starts_with(' ') || rest_.starts_with('\n') || rest_.starts_with('\t'))
      rest_.remove_prefix(1);
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  constexpr std::string_view word(std::string_view also = "_") {
    take("");
    const auto is_part = [&](char c) {
      return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') ||
             std::count(also.begin(), also.end(), c) != 0;
    };
    std::size_t length = 0;
    while (length < rest_.size() && is_part(rest_[length])) ++length;
    const std::string_view found = rest_.substr(0, length);
    rest_.remove_prefix(length);
    return found;
  }

  constexpr bool list() {
    for (bool first = true; !take(")"); first = false) {
      if (!(first || take(",")) || !argument()) return false;
    }
    return true;
  }

  constexpr bool argument() {
    if (count == arguments.size()) return false;
    stated_argument& next = arguments[count++];
    next.name = word();
    next.has_shape = take("[");
    next.has_batch = next.has_shape && take("...");
    for (bool first = !next.has_batch; next.has_shape && !take("]"); first = false) {
      if (!(first || take(",")) || next.rank == next.axes.size()) return false;
      const std::string_view label = next.axes[next.rank++] = word();
      if (!is_identifier(label) && !is_whole_number(label)) return false;
    }
    if (take("=")) {
      next.default_value = word("_.+-");
      if (next.default_value.empty()) return false;
    }
    return is_identifier(next.name);
  }

  std::string_view rest_;
};

template <signature_text Text>
inline constexpr operator_signature parsed_signature{Text.letters};

enum class operand_kind : std::uint8_t { unsupported, tensor, integer, real, boolean };

// What a schema says of a parameter, which all of an operator's functions must agree on.
struct operand_type {
  operand_kind kind = operand_kind::unsupported;
  bool is_optional = false;
  bool is_writable = false;
  int rank = -1;  // -1 for a flat view, which takes any rank

  bool operator==(const operand_type&) const = default;
};

template <class View>
struct operand_element {};
template <class View>
  requires requires { typename View::element_type; }
struct operand_element<View> : std::type_identity<typename View::element_type> {};
template <std::integral Index>
struct operand_element<index_span<Index>> : std::type_identity<const Index> {};

// The type of the elements of the tensor that a view takes.
template <class View>
using operand_element_t = operand_element<View>::type;

template <class T>
concept flat_view = std::constructible_from<T, device_span<operand_element_t<T>>>;

template <class T>
consteval operand_type operand_type_of() {
  if constexpr (requires { requires std::same_as<T, std::optional<typename T::value_type>>; }) {
    operand_type inner = operand_type_of<typename T::value_type>();
    inner.is_optional = true;
    return inner;
  } else if constexpr (mdspan_view<T>) {
    return {operand_kind::tensor, false, !std::is_const_v<typename T::element_type>, T::rank()};
  } else if constexpr (flat_view<T>) {
    return {operand_kind::tensor, false, !std::is_const_v<operand_element_t<T>>};
  } else {
    return {std::is_same_v<T, bool>       ? operand_kind::boolean
            : integer<T>                  ? operand_kind::integer
            : std::is_floating_point_v<T> ? operand_kind::real
                                          : operand_kind::unsupported};
  }
}

template <class Function>
inline constexpr std::array<operand_type, 1> operand_types{};
template <std::convertible_to<stream_ref> Stream, bool Noexcept, class... Parameters>
inline constexpr std::array<operand_type, sizeof...(Parameters)>
    operand_types<void (*)(Stream, Parameters...) noexcept(Noexcept)>{
        operand_type_of<std::remove_cvref_t<Parameters>>()...};

template <class Parameter>
concept writable_number =
    std::is_lvalue_reference_v<Parameter> && !std::is_const_v<std::remove_reference_t<Parameter>> &&
    operand_type_of<std::remove_cvref_t<Parameter>>().kind != operand_kind::tensor;

template <class Function>
inline constexpr bool writes_a_number = false;
template <class Stream, bool Noexcept, class... Parameters>
inline constexpr bool writes_a_number<void (*)(Stream, Parameters...) noexcept(Noexcept)> =
    (writable_number<Parameters> || ...);

constexpr bool has_tensor_input(const operator_signature& signature,
                                std::span<const operand_type> types) {
  return std::ranges::any_of(types.first(signature.inputs), [](operand_type type) {
    return type.kind == operand_kind::tensor && !type.is_optional;
  });
}

constexpr bool suits(const operator_signature& signature, std::span<const operand_type> types) {
  if (signature.count != types.size() || !has_tensor_input(signature, types)) return false;
  for (std::size_t i = 0; i < types.size(); ++i) {
    const stated_argument& stated = signature.arguments[i];
    if (!stated.has_shape) continue;
    const int rank = static_cast<int>(stated.rank) + (stated.has_batch ? 1 : 0);
    if (types[i].kind != operand_kind::tensor || (types[i].rank >= 0 && types[i].rank != rank))
      return false;
  }
  return true;
}

constexpr bool is_default_for(std::string_view text, operand_type type) {
  if (text == "None") return type.is_optional;
  if (type.kind == operand_kind::boolean) return text == "True" || text == "False";
  if (type.kind == operand_kind::real) return is_real_number(without_sign(text));
  return type.kind == operand_kind::integer && is_whole_number(without_sign(text));
}

// PyTorch finds these only while it loads the library, when an exception ends the process.
constexpr bool suits_python(const operator_signature& signature,
                            std::span<const operand_type> types) {
  const auto inputs = std::span(signature.arguments).first(signature.inputs);
  const auto count = [&](std::string_view name) {
    return std::ranges::count(inputs, name, &stated_argument::name);
  };
  bool needs_default = false;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const std::string_view given = inputs[i].default_value;
    if (given.empty() ? needs_default : !is_default_for(given, types[i])) return false;
    const std::string_view name = inputs[i].name;
    const std::string_view stem = name.substr(0, name.size() - 1);
    const bool is_renamed = name.ends_with('_') && is_keyword(stem) && count(stem) > 0;
    if (count(name) > 1 || is_renamed) return false;
    needs_default = !given.empty();
  }
  return true;
}

constexpr bool results_are_known(const operator_signature& signature,
                                 std::span<const operand_type> types) {
  const auto is_given = [&](std::string_view label) {
    for (std::size_t i = 0; i < signature.inputs; ++i) {
      const stated_argument& input = signature.arguments[i];
      const bool names_it = types[i].kind == operand_kind::integer && input.name == label;
      const bool has_it =
          label.empty() ? input.has_batch : std::ranges::count(input.labels(), label) != 0;
      if (!types[i].is_optional && (names_it || has_it)) return true;
    }
    return !label.empty() && is_digit(label[0]);
  };
  for (std::size_t i = signature.inputs; i < signature.count; ++i) {
    const stated_argument& result = signature.arguments[i];
    if (!types[i].is_writable || types[i].is_optional || !result.has_shape ||
        !result.default_value.empty() || (result.has_batch && !is_given({})) ||
        !std::ranges::all_of(result.labels(), is_given))
      return false;
  }
  return true;
}

template <signature_text Text, class First, class... Others>
consteval bool require_operator() {
  constexpr const operator_signature& signature = parsed_signature<Text>;
  constexpr const auto& types = operand_types<First>;
  constexpr bool supported =
      std::ranges::count(types, operand_kind::unsupported, &operand_type::kind) == 0 &&
      (std::ranges::equal(types, operand_types<Others>) && ...);
  static_assert(signature.is_valid,
                "cudasafe: write an operator's signature as name(x[m, n], scale) -> y[n, m], where "
                "an axis is one label or one number");
  static_assert(supported,
                "cudasafe: an operator's functions return void, take a stream_ref and then views "
                "and numbers, and differ only in their element types");
  if constexpr (signature.is_valid && supported) {
    static_assert(!(writes_a_number<First> || ... || writes_a_number<Others>),
                  "cudasafe: Python cannot see a write to a number; take it by value, and return "
                  "a result in a tensor");
    static_assert(suits(signature, types),
                  "cudasafe: the signature must name each parameter after the stream, with a "
                  "tensor among the inputs, and give a view as many axes as its rank");
    static_assert(!suits(signature, types) || results_are_known(signature, types),
                  "cudasafe: a result is a writable view, whose axes are numbers, integer "
                  "arguments or axes of the inputs");
    static_assert(!suits(signature, types) || suits_python(signature, types),
                  "cudasafe: an operator's arguments have different names, and those with defaults "
                  "come last; a default is a finite number, whole for an integer, True or False "
                  "for a bool, or None for an optional");
  }
  return signature.is_valid && supported;
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
