// Reads, in the user's source, what is done with the result of a subscript.
//
// A subscript returns a plain reference, so a kernel cannot tell `x[i] += 1` from
// `atomicAdd(&x[i], 1)`, or from `&x[i]`, which touches nothing. The text can. This only looks at
// the tokens on either side, and answers `unknown` wherever it is unsure of its place.
#pragma once

#include <algorithm>
#include <cctype>
#include <cstdint>
#include <cudasafe/core/version.hpp>
#include <string>
#include <string_view>
#include <utility>

namespace cudasafe::inline CUDASAFE_ABI::detail {

struct element_use {
  enum class kind : std::uint8_t {
    unknown,  // also a result that is returned
    reads,
    assigns,
    updates,  // reads and writes, as `+=` does
    touches,  // surely uses it soon, in a way that is not visible here
    atomic,
    argument,  // is passed to a function, which may take a reference and not use it yet
    deferred,  // only its address or a reference is taken
  };

  kind how = kind::unknown;
  std::string member;  // such as ".position.x", or empty for the whole element

  [[nodiscard]] bool writes() const noexcept {
    return how == kind::assigns || how == kind::updates;
  }
};

class source_text {
 public:
  explicit source_text(std::string text) : text_(std::move(text)) { blank_comments(); }

  // `column` is as nvcc counts it, or 0 if it is not known.
  [[nodiscard]] element_use use_at(int line, int column) const {
    position start = 0;
    for (int number = 1; number < line && start < size(); ++start) number += at(start) == '\n';
    const position end = std::min(find("\n", start), size());
    const position place = locate(start, end, column);
    const range found = place < end && !has_macro(start, place) ? expression_at(place) : range{};
    if (found.last > found.first) return classify(found);
    return {mentions_address(start, end) ? kind::deferred : kind::unknown, {}};
  }

 private:
  using kind = element_use::kind;
  using position = std::ptrdiff_t;

  struct range {
    position first = 0;
    position last = 0;  // one past the end
  };

  static bool is_word(char letter) noexcept {
    return letter == '_' || std::isalnum(static_cast<unsigned char>(letter)) != 0;
  }
  static bool is_blank(char letter) noexcept {
    return std::isspace(static_cast<unsigned char>(letter)) != 0;
  }
  static bool has(std::string_view text, std::string_view part) noexcept {
    return text.find(part) != std::string_view::npos;
  }
  static bool is_among(char letter, std::string_view set) noexcept {
    return has(set, {&letter, 1});
  }

  [[nodiscard]] position size() const noexcept { return static_cast<position>(text_.size()); }
  [[nodiscard]] char at(position i) const noexcept {
    return i >= 0 && i < size() ? text_[static_cast<std::size_t>(i)] : ';';
  }
  [[nodiscard]] std::string_view slice(position first, position last) const noexcept {
    first = std::clamp<position>(first, 0, size());
    return {text_.data() + first,
            static_cast<std::size_t>(std::clamp(last, first, size()) - first)};
  }
  [[nodiscard]] position find(std::string_view part, position from) const noexcept {
    return static_cast<position>(
        std::min(text_.find(part, static_cast<std::size_t>(from)), text_.size()));
  }
  [[nodiscard]] bool starts(position i, std::string_view part) const noexcept {
    return slice(i, i + static_cast<position>(part.size())) == part;
  }

  // The first position from `i` on, in steps of `step`, whose letter does not pass the test.
  [[nodiscard]] position skip(position i, position step, bool (*test)(char)) const noexcept {
    while (test(at(i))) i += step;
    return i;
  }
  [[nodiscard]] position next(position i) const noexcept { return skip(i, 1, is_blank); }
  [[nodiscard]] position previous(position i) const noexcept { return skip(i - 1, -1, is_blank); }
  [[nodiscard]] std::string_view word_ending_at(position i) const noexcept {
    return slice(skip(i, -1, is_word) + 1, i + 1);
  }
  static bool is_keyword(std::string_view word) noexcept {
    return word == "if" || word == "while" || word == "for" || word == "switch" || word == "return";
  }

  // The bracket that matches the one at `i`.
  [[nodiscard]] position partner(position i) const noexcept {
    const position step = is_among(at(i), "([{") ? 1 : -1;
    for (position depth = 0; i >= 0 && i < size(); i += step) {
      depth += is_among(at(i), "([{") ? step : (is_among(at(i), ")]}") ? -step : 0);
      if (depth == 0) break;
    }
    return i;
  }

  void blank_comments() {
    for (position i = 0; i < size(); ++i) {
      if (at(i) == '"' && at(i - 1) != '\'') {
        for (++i; i < size() && !is_among(at(i), "\"\n"); ++i) i += at(i) == '\\';
        continue;
      }
      if (!starts(i, "//") && !starts(i, "/*")) continue;
      const position end =
          starts(i, "//") ? find("\n", i) : std::min(find("*/", i + 2) + 2, size());
      std::replace_if(
          text_.begin() + i, text_.begin() + end, [](char c) { return c != '\n'; }, ' ');
      i = end - 1;
    }
  }

  // The compiler saw the line after the preprocessor, which keeps its indentation and turns every
  // other run of blanks into one.
  [[nodiscard]] position locate(position start, position end, int column) const noexcept {
    position i = next(start);
    if (column <= i - start) return end;
    for (position seen = i - start + 1; seen < column && i < end; ++seen)
      i = is_blank(at(i)) ? next(i) : i + 1;
    return i;
  }

  // Whether one of this file's macros may have moved the column.
  [[nodiscard]] bool has_macro(position start, position place) const {
    for (position i = start; i <= place; ++i) {
      if (!is_word(at(i))) continue;
      const position end = skip(i, 1, is_word);
      const std::string definition = "#define " + std::string(slice(i, end));
      for (position found = find(definition, 0); found < size();
           found = find(definition, found + 1)) {
        if (!is_word(at(found + static_cast<position>(definition.size())))) return true;
      }
      i = end;
    }
    return false;
  }

  [[nodiscard]] bool mentions_address(position start, position end) const noexcept {
    for (position i = start; i < end; ++i) {
      if (at(i) == '&' && is_word(at(i + 1)) && !is_among(at(i - 1), "&")) return true;
    }
    return has(slice(start, end), "atomic") || has(slice(start, end), "volatile");
  }

  // The start of the postfix expression, such as `a.b(c)`, that ends just before `i`.
  [[nodiscard]] position start_of_operand(position i) const noexcept {
    for (;;) {
      if (is_word(at(i - 1)) || is_among(at(i - 1), ".")) {
        --i;
      } else if (starts(i - 2, "->") || starts(i - 2, "::")) {
        i -= 2;
      } else if (is_among(at(i - 1), ")]") && !is_word(at(i))) {
        i = partner(i - 1);
      } else if (at(i - 1) == '>' && at(i) == '(') {
        while (!is_among(at(--i), "<;")) {
        }
      } else {
        return i;
      }
    }
  }

  [[nodiscard]] position end_of_operand(position i) const noexcept {
    for (;;) {
      if (is_word(at(i)) || at(i) == '.') {
        ++i;
      } else if (starts(i, "->") || starts(i, "::")) {
        i += 2;
      } else if (is_among(at(i), "([")) {
        i = partner(i) + 1;
        if (at(i) == '.') return i;
      } else {
        return i;
      }
    }
  }

  // nvcc's column is the bracket of `x[i]`, the star of `*p`, the start of `m(i, j)`, or the last
  // parenthesis of `m(position)`.
  [[nodiscard]] range expression_at(position place) const noexcept {
    if (at(place) == '[') return {start_of_operand(place), partner(place) + 1};
    if (at(place) == ')') return {start_of_operand(partner(place)), place + 1};
    if (at(place) == '*' && !is_blank(at(place + 1))) {
      const position end = end_of_operand(place + 1);
      return {place, starts(end, "++") || starts(end, "--") ? end + 2 : end};
    }
    if (!is_word(at(place)) || is_word(at(place - 1))) return {};
    const position end = end_of_operand(place);
    return at(end - 1) == ')' ? range{start_of_operand(place), end} : range{};
  }

  // The text from the start of the statement, or of a lambda's body, to `i`.
  [[nodiscard]] std::string_view lead_up_to(position i) const noexcept {
    position start = i;
    while (!is_among(at(start - 1), ";{}")) --start;
    return slice(start, i);
  }

  // The name of the function whose argument list `i` is in, with its declaration if it is a
  // constructor, as in `cuda::atomic_ref<int> count`.
  [[nodiscard]] std::string_view callee_of(position i) const noexcept {
    for (--i; !is_among(at(i), "([{;"); --i) {
      if (is_among(at(i), ")]}")) i = partner(i);
    }
    position start = i;
    for (int depth = 0; !is_among(at(start - 1), depth > 0 ? ";{}" : ";{}(),=?"); --start)
      depth += at(start - 1) == '>' && at(start - 2) != '-' ? 1 : (at(start - 1) == '<' ? -1 : 0);
    return slice(start, i);
  }

  // The name in `T& name = ...`, if the statement that reaches `i` begins so.
  [[nodiscard]] std::string_view reference_bound_before(position i) const noexcept {
    for (position j = i - static_cast<position>(lead_up_to(i).size()); j < i; ++j) {
      const position name = next(j + 1);
      const position end = skip(name, 1, is_word);
      if (at(j) == '&' && end > name && at(next(end)) == '=' && at(next(end) + 1) != '=')
        return slice(name, end);
    }
    return {};
  }

  // A reference counts as an access only if the next statement is sure to use it.
  // NOLINTNEXTLINE(misc-no-recursion): each call is for a later statement
  [[nodiscard]] element_use use_of_reference(std::string_view name, position after) const {
    const position end = find(";", after + 1);
    const position use = find(name, after);
    const position last = use + static_cast<position>(name.size());
    const std::string_view before = slice(after + 1, use);
    if (at(after) != ';' || use > end || is_word(at(use - 1)) || is_word(at(last)) ||
        before.find_first_of("(?{}&|") != std::string_view::npos)
      return {kind::deferred, {}};
    element_use found = classify({use, last});
    if (found.writes()) found.how = kind::touches;
    return found;
  }

  // NOLINTNEXTLINE(misc-no-recursion): see use_of_reference
  [[nodiscard]] element_use classify(range text) const {
    std::string member;
    for (;;) {
      const position before = previous(text.first);
      if (at(text.last) == '.') {
        const position end = skip(text.last + 1, 1, is_word);
        member += slice(std::exchange(text.last, end), end);
      } else if (at(before) == '(' && at(next(text.last)) == ')' &&
                 !is_word(at(previous(before))) && !is_among(at(before - 1), ">)]")) {
        text = {before, next(text.last) + 1};
      } else {
        break;
      }
    }
    const position before = previous(text.first);
    const position after = next(text.last);
    const std::string_view lead = lead_up_to(text.first);
    const std::string_view callee = callee_of(text.first);
    const bool in_atomic = has(has(callee, "_cast") ? lead : callee, "tomic");
    if (is_among(at(after), "([") || starts(after, "->")) return {kind::deferred, member};
    if (has(lead, "volatile")) return {kind::atomic, member};
    const bool after_operand =
        is_word(at(previous(before))) || is_among(at(previous(before)), "]&");
    if (at(before) == '&' && (!after_operand || word_ending_at(previous(before)) == "return"))
      return {in_atomic ? kind::atomic : kind::deferred, member};
    if (const std::string_view name = reference_bound_before(text.first); !name.empty())
      return use_of_reference(name, after);
    return {how_used(before, after, in_atomic), member};
  }

  [[nodiscard]] kind how_used(position before, position after, bool in_atomic) const noexcept {
    if (at(after) == '=' && at(after + 1) != '=') return kind::assigns;
    if ((is_among(at(after), "+-*/%&|^") && at(after + 1) == '=') || starts(after, "<<=") ||
        starts(after, ">>=") || starts(after, "++") || starts(after, "--") ||
        starts(before - 1, "++") || starts(before - 1, "--"))
      return kind::updates;
    if (has(lead_up_to(before + 1), "return") &&
        (at(before) == '?' || (at(after) == ';' && (is_word(at(before)) || at(before) == ':'))))
      return kind::unknown;
    if (!is_among(at(before), "({,") || !is_among(at(after), ",)}")) return kind::reads;
    if (at(before) == '(' && is_keyword(word_ending_at(previous(before)))) return kind::reads;
    const std::string_view callee = callee_of(before + 1);
    if (in_atomic) return has(callee, "_ref") ? kind::atomic : kind::reads;
    return has(callee, "swap") ? kind::touches : kind::argument;
  }

  std::string text_;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
