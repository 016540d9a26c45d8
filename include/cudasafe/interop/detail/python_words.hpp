// The names and numbers that Python and PyTorch's schema parser accept.
#pragma once

#include <algorithm>
#include <cudasafe/core/config.hpp>
#include <string>
#include <string_view>

namespace cudasafe::inline CUDASAFE_ABI::detail {

constexpr bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

constexpr bool is_identifier(std::string_view word) { return !word.empty() && !is_digit(word[0]); }

constexpr bool is_keyword(std::string_view word) {
  constexpr std::string_view all[] = {
      "False",  "None",   "True",    "Ellipsis", "NoneType", "and",    "as",   "assert",
      "async",  "await",  "break",   "class",    "continue", "def",    "del",  "elif",
      "else",   "except", "finally", "for",      "from",     "global", "if",   "import",
      "in",     "is",     "lambda",  "nonlocal", "not",      "or",     "pass", "raise",
      "return", "try",    "while",   "with",     "yield"};
  return std::ranges::count(all, word) != 0;
}

// A keyword gets an underscore, as is usual in Python.
inline std::string python_name(std::string_view word) {
  return std::string(word) + (is_keyword(word) ? "_" : "");
}

// Whether the text is only digits, whose number fits an int64_t.
constexpr bool is_whole_number(std::string_view text) {
  constexpr std::string_view most = "9223372036854775807";
  return !text.empty() && std::ranges::all_of(text, is_digit) &&
         (text.size() < most.size() || (text.size() == most.size() && text <= most));
}

constexpr std::string_view without_sign(std::string_view text) {
  return text.substr(text.starts_with('-') || text.starts_with('+') ? 1 : 0);
}

// Whether the text is a number with no sign, well within the range of a double.
constexpr bool is_real_number(std::string_view text) {
  std::size_t digits = 0;
  std::size_t points = 0;
  for (; !text.empty() && (is_digit(text[0]) || text[0] == '.'); text.remove_prefix(1))
    ++(text[0] == '.' ? points : digits);
  if (digits == 0 || points > 1) return false;
  if (text.empty()) return points == 1 || digits < 19;
  const std::string_view exponent = without_sign(text.substr(1));
  if ((text[0] != 'e' && text[0] != 'E') || exponent.size() > 3 || !is_whole_number(exponent))
    return false;
  std::size_t power = 0;
  for (const char digit : exponent) power = 10 * power + static_cast<std::size_t>(digit - '0');
  return power + digits <= 308;
}

// A schema takes neither a plus sign nor a capital E.
inline std::string schema_literal(std::string_view text) {
  std::string spelled(text.substr(text.starts_with('+') ? 1 : 0));
  std::ranges::replace(spelled, 'E', 'e');
  return spelled;
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
