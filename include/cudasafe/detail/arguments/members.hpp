// Enumerates the members of an aggregate, which C++20 allows only through structured bindings.
#pragma once

#include <cstddef>
#include <cudasafe/core/version.hpp>
#include <type_traits>
#include <utility>

namespace cudasafe::inline CUDASAFE_ABI::detail {

template <class... Types>
struct type_list {};

inline constexpr std::size_t max_members = 64;

template <class T>
concept aggregate_class = std::is_class_v<T> && std::is_aggregate_v<T>;

// A probe is a placeholder initializer in unevaluated code. This one converts to any type.
struct any_probe {
  template <class U>
  operator U&() const&&;
};

// Converts only to a base class of T that is empty, or only to one that is not.
template <class T, bool Empty>
struct base_probe {
  template <class U>
    requires(std::is_base_of_v<U, T> && !std::is_same_v<U, T> && std::is_empty_v<U> == Empty)
  operator U() const;
};

// Converts only to a union.
struct union_probe {
  template <class U>
    requires std::is_union_v<U>
  operator U() const;
};

template <std::size_t, class Probe>
using repeat = Probe;

// An aggregate's bases take its first initializers. Parentheses would stop brace elision from
// passing a probe on to a nested aggregate, but they need an initializer for every member, so this
// uses braces.
template <aggregate_class T, class... Probes>
consteval std::size_t count_empty_bases() {
  if constexpr (requires { T{Probes{}..., base_probe<T, true>{}}; }) {
    return count_empty_bases<T, Probes..., base_probe<T, true>>();
  } else {
    return sizeof...(Probes);
  }
}

template <aggregate_class T, std::size_t... Base>
consteval bool next_base_has_members(std::index_sequence<Base...> /*bases*/) {
  return requires { T{repeat<Base, base_probe<T, true>>{}..., base_probe<T, false>{}}; };
}

template <std::size_t Count>
struct members_of_count;

#define CUDASAFE_LIST_1(item, p) item(p##0)
#define CUDASAFE_LIST_2(item, p) CUDASAFE_LIST_1(item, p), item(p##1)
#define CUDASAFE_LIST_3(item, p) CUDASAFE_LIST_2(item, p), item(p##2)
#define CUDASAFE_LIST_4(item, p) CUDASAFE_LIST_3(item, p), item(p##3)
#define CUDASAFE_LIST_5(item, p) CUDASAFE_LIST_4(item, p), item(p##4)
#define CUDASAFE_LIST_6(item, p) CUDASAFE_LIST_5(item, p), item(p##5)
#define CUDASAFE_LIST_7(item, p) CUDASAFE_LIST_6(item, p), item(p##6)
#define CUDASAFE_LIST_8(item, p) CUDASAFE_LIST_7(item, p), item(p##7)
#define CUDASAFE_ROWS_0(item)
#define CUDASAFE_ROWS_1(item) CUDASAFE_LIST_8(item, a),
#define CUDASAFE_ROWS_2(item) CUDASAFE_ROWS_1(item) CUDASAFE_LIST_8(item, b),
#define CUDASAFE_ROWS_3(item) CUDASAFE_ROWS_2(item) CUDASAFE_LIST_8(item, c),
#define CUDASAFE_ROWS_4(item) CUDASAFE_ROWS_3(item) CUDASAFE_LIST_8(item, d),
#define CUDASAFE_ROWS_5(item) CUDASAFE_ROWS_4(item) CUDASAFE_LIST_8(item, e),
#define CUDASAFE_ROWS_6(item) CUDASAFE_ROWS_5(item) CUDASAFE_LIST_8(item, f),
#define CUDASAFE_ROWS_7(item) CUDASAFE_ROWS_6(item) CUDASAFE_LIST_8(item, g),
#define CUDASAFE_EACH(rows, rest, item) CUDASAFE_ROWS_##rows(item) CUDASAFE_LIST_##rest(item, m)
#define CUDASAFE_NAME(name) name
#define CUDASAFE_TYPE(name) decltype(name)
// clang-format off
#define CUDASAFE_BRACES(name) {}
// clang-format on

// Each `{}` initializes exactly one member, even an array, so the number that T accepts is its
// number of members. `visit` also receives the declared types, because the bound names alone do not
// show which members are references.
#define CUDASAFE_MEMBERS(rows, rest)                                            \
  template <>                                                                   \
  struct members_of_count<8 * (rows) + (rest)> {                                \
    template <class T, class... More>                                           \
    static constexpr bool takes =                                               \
        requires { T{CUDASAFE_EACH(rows, rest, CUDASAFE_BRACES), More{}...}; }; \
    template <class T, class Visit>                                             \
    static auto bind(const T& object, Visit visit) {                            \
      const auto& [CUDASAFE_EACH(rows, rest, CUDASAFE_NAME)] = object;          \
      return visit(type_list<CUDASAFE_EACH(rows, rest, CUDASAFE_TYPE)>{},       \
                   CUDASAFE_EACH(rows, rest, CUDASAFE_NAME));                   \
    }                                                                           \
  };
// clang-format off
#define CUDASAFE_MEMBERS_ROW(rows)                                              \
  CUDASAFE_MEMBERS(rows, 1) CUDASAFE_MEMBERS(rows, 2) CUDASAFE_MEMBERS(rows, 3) \
  CUDASAFE_MEMBERS(rows, 4) CUDASAFE_MEMBERS(rows, 5) CUDASAFE_MEMBERS(rows, 6) \
  CUDASAFE_MEMBERS(rows, 7) CUDASAFE_MEMBERS(rows, 8)
// clang-format on
CUDASAFE_MEMBERS_ROW(0)
CUDASAFE_MEMBERS_ROW(1)
CUDASAFE_MEMBERS_ROW(2)
CUDASAFE_MEMBERS_ROW(3)
CUDASAFE_MEMBERS_ROW(4)
CUDASAFE_MEMBERS_ROW(5)
CUDASAFE_MEMBERS_ROW(6)
CUDASAFE_MEMBERS_ROW(7)

// The number of initializers that T takes, or 0 unless `{}` is valid for all of them.
template <aggregate_class T, std::size_t Count = 1>
consteval std::size_t count_by_braces() {
  if constexpr (Count > max_members) {
    return 0;
  } else if constexpr (!members_of_count<Count>::template takes<T>) {
    return 0;
  } else if constexpr (members_of_count<Count>::template takes<T, any_probe>) {
    return count_by_braces<T, Count + 1>();
  } else {
    return Count;
  }
}

// The fallback for members without a default constructor, such as references and tensor maps. A
// probe initializes only one element of an array member, which gives a wrong count. Initializing
// with parentheses detects that case, and the result is then 0.
template <aggregate_class T, class... Probes>
consteval std::size_t count_by_probes() {
  if constexpr (sizeof...(Probes) > max_members) {
    return 0;
  } else if constexpr (requires { T{Probes{}...}; } && !requires { T{Probes{}..., any_probe{}}; }) {
    return requires { T(Probes{}...); } ? sizeof...(Probes) : 0;
  } else {
    return count_by_probes<T, Probes..., any_probe>();
  }
}

// The number of data members, or 0 if they cannot be enumerated.
template <aggregate_class T>
consteval std::size_t count_members() {
  constexpr std::size_t bases = count_empty_bases<T>();
  if constexpr (next_base_has_members<T>(std::make_index_sequence<bases>{})) {
    return 0;
  } else if constexpr (count_by_braces<T>() > 0) {
    return count_by_braces<T>() - bases;
  } else if constexpr (count_by_probes<T>() > 0) {
    return count_by_probes<T>() - bases;
  } else {
    return 0;
  }
}

template <class T>
concept has_reachable_members = aggregate_class<T> && count_members<T>() > 0;

template <aggregate_class T, std::size_t... Before>
consteval bool takes_union(std::index_sequence<Before...> /*positions*/) {
  return requires { T{union_probe{}}; } ||
         (members_of_count<Before + 1>::template takes<T, union_probe> || ...);
}

// A structured binding to a class with an anonymous union is an error that cannot be caught, and a
// probe cannot tell such a union from a named one.
template <class T>
concept has_union_member =
    aggregate_class<T> && takes_union<T>(std::make_index_sequence<count_by_braces<T>()>{});

// Calls `visit(type_list<Members...>{}, members...)`.
template <has_reachable_members T, class Visit>
auto visit_members(const T& object, Visit visit) {
  return members_of_count<count_members<T>()>::bind(object, visit);
}

struct keep_types {
  template <class List, class... Members>
  List operator()(List types, const Members&... /*members*/) const {
    return types;
  }
};

template <has_reachable_members T>
using member_types = decltype(visit_members(std::declval<const T&>(), keep_types{}));

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
