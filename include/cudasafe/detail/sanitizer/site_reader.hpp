// Finds a subscript in the user's source, from the line and column that nvcc gave it.
//
// nvcc counts columns after the preprocessor, which keeps a line's indentation, turns every other
// run of blanks into one, and expands macros. Where that leaves several subscripts possible, this
// answers only what is true of them all.
#pragma once

#include <cudasafe/detail/sanitizer/element_use.hpp>
#include <vector>

namespace cudasafe::inline CUDASAFE_ABI::detail {

class site_reader : use_reader {
 public:
  using use_reader::use_reader;

  // `column` is 0 if it is not known.
  [[nodiscard]] element_use use_at(int line, int column) const {
    position start = 0;
    for (int number = 1; number < line && start < size(); ++start) number += at(start) == '\n';
    const range text{start, std::min(find("\n", start), size())};
    const position macro = column == 0 ? start : first_unknown_macro(text);

    std::vector<element_use> possible;
    // After a system header's macro, g++ starts again one column early. CMake makes CUDA's headers
    // system headers, and plain nvcc does not.
    for (const bool cuda_is_system : {false, true}) {
      const position place = locate(text, column, cuda_is_system);
      if (place < text.last && (place < macro || at(place) == '[')) add_use(place, possible);
    }
    if (possible.empty()) {
      if (calls_macro({macro, text.last})) return {kind::deferred, {}};
      for (position place = macro; place < text.last; ++place) add_use(place, possible);
    }
    if (!possible.empty() && std::ranges::count(possible, possible[0]) == std::ssize(possible))
      return possible[0];
    const bool is_harmless =
        std::ranges::any_of(possible, &element_use::may_not_race) || mentions_address(text);
    return {is_harmless ? kind::deferred : kind::unknown, {}};
  }

 private:
  void add_use(position place, std::vector<element_use>& uses) const {
    if (is_blank(at(place))) return;
    if (const std::optional<element_use> use = use_starting_at(place)) uses.push_back(*use);
  }

  [[nodiscard]] bool mentions_address(range text) const noexcept {
    for (position i = text.first; i < text.last; ++i) {
      if (at(i) == '&' && is_word(at(i + 1)) && at(i - 1) != '&') return true;
    }
    return has(slice(text.first, text.last), "atomic");
  }

  [[nodiscard]] std::string_view word_at(position i) const noexcept {
    return is_word(at(i - 1)) ? std::string_view() : slice(i, skip(i, 1, is_word));
  }

  // Where the name ends in each of this file's definitions of a macro.
  [[nodiscard]] std::vector<position> definitions_of(std::string_view name) const {
    std::vector<position> found;
    const std::string opening = "#define " + std::string(name);
    for (position i = find(opening, 0); !name.empty() && i < size(); i = find(opening, i + 1)) {
      if (!is_word(at(i + std::ssize(opening)))) found.push_back(i + std::ssize(opening));
    }
    return found;
  }

  // What replaces a macro that this file defines once, as numbers and operators alone.
  [[nodiscard]] std::optional<range> plain_replacement(std::string_view name) const {
    const std::vector<position> found = definitions_of(name);
    if (found.size() != 1 || at(found[0]) != ' ') return {};
    const range text{next(found[0]), previous(find("\n", found[0])) + 1};
    for (position i = text.first; i < text.last; ++i) {
      if (at(i) == '\\' || (!word_at(i).empty() && !is_among(at(i), "0123456789"))) return {};
    }
    return text.last > text.first ? std::optional(text) : std::nullopt;
  }

  // A name in capitals may be a macro of another file's.
  [[nodiscard]] bool is_unknown_macro(std::string_view word) const {
    if (word.empty() || plain_replacement(word)) return false;
    const auto is_capital = [](char letter) { return letter >= 'A' && letter <= 'Z'; };
    const auto is_small = [](char letter) { return letter >= 'a' && letter <= 'z'; };
    return (is_capital(word[0]) && std::ranges::none_of(word, is_small)) ||
           word == "__launch_bounds__" || !definitions_of(word).empty();
  }

  [[nodiscard]] position first_unknown_macro(range text) const {
    while (text.first < text.last && !is_unknown_macro(word_at(text.first))) ++text.first;
    return text.first;
  }

  // Whether a macro may be doing something unseen with an element. One in a subscript is not.
  [[nodiscard]] bool calls_macro(range text) const {
    for (position i = text.first; i < text.last; ++i) {
      const std::string_view word = word_at(i);
      if (at(i + std::ssize(word)) == '(' && is_unknown_macro(word) && word[0] != '_' &&
          at(enclosing_bracket(i)) != '[')
        return true;
    }
    return false;
  }

  // The width of what a CUDA keyword expands to, or 0 for any other word.
  static position width_of_keyword(std::string_view word) noexcept {
    using text = std::string_view;
    if (word == "__forceinline__")
      return std::ssize(text("__inline__ __attribute__((always_inline))"));
    if (word != "__global__" && word != "__device__" && word != "__host__" && word != "__shared__")
      return 0;
    return std::ssize(text("__attribute__(())")) + std::ssize(word) - std::ssize(text("____"));
  }

  [[nodiscard]] position expanded_width(std::string_view word) const {
    const std::optional<range> text = plain_replacement(word);
    if (!text) return std::max({std::ssize(word), width_of_keyword(word), position{1}});
    position width = 0;
    for (position i = text->first; i < text->last; ++width) i = is_blank(at(i)) ? next(i) : i + 1;
    return width;
  }

  // Returns the end of the line if the column is not at the start of a token.
  [[nodiscard]] position locate(range line, int column, bool cuda_is_system) const {
    position i = next(line.first);
    position seen = i - line.first + 1;
    while (i < line.last && seen != column) {
      const std::string_view word = word_at(i);
      seen += expanded_width(word);
      i = is_blank(at(i)) ? next(i) : i + std::max<position>(std::ssize(word), 1);
      if (cuda_is_system && width_of_keyword(word) > 0) {
        i = next(i);
        seen = i - line.first;
      }
    }
    return i;
  }
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
