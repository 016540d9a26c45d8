// Moves about in a source file by brackets, words and blanks.
#pragma once

#include <algorithm>
#include <cctype>
#include <cudasafe/core/version.hpp>
#include <string>
#include <string_view>
#include <utility>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// Comments count as blanks, and every position outside the text holds a semicolon.
class source_text {
 public:
  explicit source_text(std::string text) : text_(std::move(text)) { blank_comments(); }

 protected:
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

  // The start of the postfix expression, such as `a.b(c)`, that ends just before `i`.
  [[nodiscard]] position start_of_operand(position i) const noexcept {
    for (;;) {
      if (is_word(at(i - 1)) || is_among(at(i - 1), ".")) {
        --i;
      } else if (is_among(at(i), "[.") && is_blank(at(i - 1))) {
        i = previous(i) + 1;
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

  // The text from the start of the statement, or of a lambda's body, to `i`.
  [[nodiscard]] std::string_view lead_up_to(position i) const noexcept {
    position start = i;
    while (!is_among(at(start - 1), ";{}")) --start;
    return slice(start, i);
  }

  // Or else the end of the previous statement.
  [[nodiscard]] position enclosing_bracket(position i) const noexcept {
    for (--i; !is_among(at(i), "([{;"); --i) {
      if (is_among(at(i), ")]}")) i = partner(i);
    }
    return i;
  }

  // The bracket or comma before the argument that `i` is in.
  [[nodiscard]] position start_of_item(position i) const noexcept {
    position start = enclosing_bracket(i);
    while (end_of_item(start) < i) start = end_of_item(start);
    return start;
  }

  // The comma or parenthesis that ends the argument or parameter after `i`.
  [[nodiscard]] position end_of_item(position i) const noexcept {
    for (++i; !is_among(at(i), ",);"); ++i) {
      if (is_among(at(i), "([{")) i = partner(i);
    }
    return i;
  }

  // The name of the function whose argument list `i` is in, with its declaration if it is a
  // constructor, as in `cuda::atomic_ref<int> count`.
  [[nodiscard]] std::string_view callee_of(position i) const noexcept {
    i = enclosing_bracket(i);
    position start = i;
    for (int depth = 0; !is_among(at(start - 1), depth > 0 ? ";{}" : ";{}(),=?"); --start)
      depth += at(start - 1) == '>' && at(start - 2) != '-' ? 1 : (at(start - 1) == '<' ? -1 : 0);
    return slice(start, i);
  }

 private:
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

  std::string text_;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
