// Reads, in the user's source, what is done with the result of a subscript.
//
// A subscript returns a plain reference, so a kernel cannot tell `x[i] += 1` from
// `atomicAdd(&x[i], 1)`, or from `&x[i]`, which touches nothing. The text can. This only looks at
// the tokens on either side, and at the next statement that uses a reference.
#pragma once

#include <cstdint>
#include <cudasafe/detail/sanitizer/source_text.hpp>
#include <optional>

namespace cudasafe::inline CUDASAFE_ABI::detail {

struct element_use {
  enum class kind : std::uint8_t {
    unknown,  // also a result that is returned
    reads,
    assigns,
    updates,  // reads and writes, as `+=` does
    touches,  // writes it soon, through a reference
    atomic,
    argument,  // is passed to a function, which may take a reference and not use it yet
    deferred,  // only its address or a reference is taken
  };

  kind how = kind::unknown;
  std::string member;  // such as ".position.x", or empty for the whole element

  friend bool operator==(const element_use&, const element_use&) = default;

  [[nodiscard]] bool may_not_race() const noexcept {
    return how == kind::atomic || how == kind::deferred;
  }
  [[nodiscard]] bool writes() const noexcept {
    return how == kind::assigns || how == kind::updates;
  }
};

class use_reader : protected source_text {
 public:
  using source_text::source_text;

 protected:
  using kind = element_use::kind;

  // Returns nothing if no subscript can have its column at `place`.
  [[nodiscard]] std::optional<element_use> use_starting_at(position place) const {
    if (starts_range_of_loop(place)) return use_by_loop(place);
    const range found = expression_at(place);
    if (found.last <= found.first) return {};
    const element_use use = classify(found);
    return use.how == kind::unknown ? use_of_result(found.first) : use;
  }

 private:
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

  // The column of a range-for's own `*` is the start of the range.
  [[nodiscard]] bool starts_range_of_loop(position place) const noexcept {
    const position colon = previous(place);
    const position open = enclosing_bracket(colon);
    return at(colon) == ':' && at(colon - 1) != ':' && at(open) == '(' &&
           word_ending_at(previous(open)) == "for" && !has(slice(open, colon), "?");
  }

  [[nodiscard]] element_use use_by_loop(position place) const {
    const position colon = previous(place);
    if (!declares_reference(colon)) return {kind::reads, {}};
    const position close = partner(enclosing_bracket(colon));
    const position body = next(close + 1);
    return use_of_reference(word_ending_at(previous(colon)), at(body) == '{' ? body : close, 0);
  }

  // Whether the variable, or structured binding, that ends before `end` may be a reference.
  [[nodiscard]] bool declares_reference(position end) const {
    const position last = previous(end);
    const position first = at(last) == ']' ? partner(last) : skip(last, -1, is_word) + 1;
    const position type = previous(first);
    if (first > last) return false;
    if (at(type) == '&') return true;
    if (at(type) == ')') return word_ending_at(previous(partner(type))) == "decltype";
    const std::string name(word_ending_at(type));
    if (name.empty()) return false;
    const position alias = find("using " + name + " =", 0);
    return name.ends_with("reference") || name.ends_with("_ref") ||
           (alias < size() && at(previous(find(";", alias))) == '&') ||
           find("& " + name + ";", 0) < size() || find("&" + name + ";", 0) < size();
  }

  // The `=` in `T& name = ...`, if the statement that reaches `i` begins so, or else 0.
  [[nodiscard]] position reference_bound_before(position i) const {
    for (position j = i - static_cast<position>(lead_up_to(i).size()); j < i; ++j) {
      if (at(j) == '=' && at(j + 1) != '=' && declares_reference(j)) return j;
    }
    return 0;
  }

  // What the statement after `after` does with a reference, if it is sure to use it. The condition
  // of an `if` is sure to be evaluated.
  // NOLINTNEXTLINE(misc-no-recursion): `depth` limits it
  [[nodiscard]] element_use use_of_reference(std::string_view name, position after,
                                             int depth) const {
    constexpr int deepest = 4;
    position i = next(after + 1);
    const bool is_condition = starts(i, "if") && at(next(i + 2)) == '(';
    const position end = is_condition ? partner(next(i + 2)) : find(";", i);
    const bool is_next = is_among(at(after), ";{") ||
                         (at(after) == ')' && word_ending_at(previous(partner(after))) == "for");
    for (; is_next && depth < deepest && i < end; ++i) {
      if (is_among(at(i), "?{}") || starts(i, "&&") || starts(i, "||")) break;
      if (!is_word(at(i))) continue;
      const position last = skip(i, 1, is_word);
      const std::string_view word = slice(i, last);
      if (word == name && at(i - 1) != '.') {
        element_use found = classify({i, last}, depth + 1);
        if (found.writes()) found.how = kind::touches;
        return found;
      }
      if (is_keyword(word) && word != "return" && !is_condition) break;
      i = last - 1;
    }
    return {kind::deferred, {}};
  }

  // What is done with a subscript that the function round `i` returns.
  [[nodiscard]] element_use use_of_result(position i) const {
    position close = enclosing_bracket(i);
    while (!is_among(at(close), ");")) --close;
    const position open = partner(close);
    const std::string_view name = word_ending_at(open - 1);
    if (name.empty() || is_keyword(name)) return {};
    for (position call = find(name, 0); call < size(); call = find(name, call + 1)) {
      const position after = call + static_cast<position>(name.size());
      if (is_word(at(call - 1)) || at(after) != '(' || after == open) continue;
      if (classify({start_of_operand(call), partner(after) + 1}).may_not_race())
        return {kind::deferred, {}};
    }
    return {};
  }

  // The opening parenthesis of the function's definition, if this file has just one.
  [[nodiscard]] position definition_of(std::string_view name) const {
    position found = 0;
    for (position i = find(name, 0); i < size(); i = find(name, i + 1)) {
      const position open = i + static_cast<position>(name.size());
      if (is_word(at(i - 1)) || at(open) != '(' || at(next(partner(open) + 1)) != '{') continue;
      if (std::exchange(found, open) != 0) return 0;
    }
    return found;
  }

  // Looks into the function that the argument at `i` is passed to.
  // NOLINTNEXTLINE(misc-no-recursion): see use_of_reference
  [[nodiscard]] kind use_of_argument(position i, int depth) const {
    const position call = enclosing_bracket(i);
    const std::string_view name = word_ending_at(call - 1);
    const position open = at(call) == '(' && !name.empty() ? definition_of(name) : 0;
    if (open == 0) return kind::argument;
    position start = open;
    for (position comma = end_of_item(call); comma < i; comma = end_of_item(comma))
      start = end_of_item(start);
    const position end = end_of_item(start);
    if (at(start) == ')' || has(slice(open, end), "<")) return kind::argument;
    if (!has(slice(start, end), "&") && !declares_reference(end)) return kind::reads;
    const element_use found =
        use_of_reference(word_ending_at(previous(end)), next(partner(open) + 1), depth);
    return found.member.empty() ? found.how : kind::argument;
  }

  // Extends `text` over what is still the same element or a part of it: members, parentheses, and
  // the other branch of a conditional. Returns the members.
  [[nodiscard]] std::string widen(range& text) const {
    for (std::string member;;) {
      const position before = previous(text.first);
      const position after = next(text.last);
      if (at(after) == '.') {
        text.last = skip(after + 1, 1, is_word);
        member += slice(after, text.last);
      } else if (at(before) == '(' && at(after) == ')' && !is_word(at(previous(before))) &&
                 !is_among(at(before - 1), ">)]")) {
        text = {before, after + 1};
      } else if (is_among(at(before), "?:") && is_among(at(after), ":,)") &&
                 at(enclosing_bracket(before)) == '(') {
        const position start = start_of_item(before);
        text = {next(start + 1), end_of_item(start)};
      } else {
        return member;
      }
    }
  }

  // An array that is named without a subscript only gives its address.
  [[nodiscard]] bool ends_in_array(const std::string& member) const {
    return !member.empty() && find(member.substr(member.rfind('.')) + "[", 0) < size();
  }

  // NOLINTNEXTLINE(misc-no-recursion): see use_of_reference
  [[nodiscard]] element_use classify(range text, int depth = 0) const {
    const std::string member = widen(text);
    const position before = previous(text.first);
    const position after = next(text.last);
    const std::string_view lead = lead_up_to(text.first);
    const std::string_view callee = callee_of(text.first);
    const bool in_atomic = has(has(callee, "_cast") ? lead : callee, "tomic");
    if (is_among(at(after), "([") || starts(after, "->") || has(lead, "volatile") ||
        ends_in_array(member))
      return {kind::deferred, member};
    const bool after_operand =
        is_word(at(previous(before))) || is_among(at(previous(before)), "]&");
    if (at(before) == '&' && (!after_operand || word_ending_at(previous(before)) == "return"))
      return {in_atomic ? kind::atomic : kind::deferred, member};
    if (const position equals = reference_bound_before(text.first); equals != 0)
      return use_of_reference(word_ending_at(previous(equals)), after, depth);
    const kind how = how_used(before, after, in_atomic);
    return {how == kind::argument ? use_of_argument(text.first, depth) : how, member};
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
    const std::string_view name = word_ending_at(enclosing_bracket(before + 1) - 1);
    if (name == "addressof" || name == "ref" || name == "cref" || name == "tie")
      return kind::deferred;
    return has(callee, "swap") ? kind::touches : kind::argument;
  }
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
