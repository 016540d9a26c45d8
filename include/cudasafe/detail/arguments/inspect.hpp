// Inspects a type that is passed to the GPU, to refuse unsafe members and to find its views.
#pragma once

#include <cstdint>
#include <cudasafe/detail/arguments/members.hpp>
#include <cudasafe/detail/arguments/numbers.hpp>
#include <cudasafe/detail/arguments/traits.hpp>
#include <cudasafe/detail/lifetime/resource_refs.hpp>
#include <type_traits>
#include <utility>

namespace cudasafe::inline CUDASAFE_ABI::detail {

template <class T>
using traits_of = argument_traits<std::remove_cvref_t<T>>;

// Whether argument_traits is specialized for T.
template <class T>
concept opted_in = !std::is_base_of_v<not_opted_in, traits_of<T>>;

template <class T>
concept owner_type = requires(std::remove_reference_t<T>& value) { traits_of<T>::view(value); };

// Returns an owner's view, or any other value unchanged. If one of the library's owners has been
// moved from, the exception names `where`.
template <class T>
decltype(auto) view_of(T& value, [[maybe_unused]] source_line where = nowhere()) {
  if constexpr (std::is_base_of_v<owner_of_view, traits_of<T>>) {
    return value.view(where);
  } else if constexpr (owner_type<T>) {
    return traits_of<T>::view(value);
  } else {
    return (value);
  }
}

template <class T>
using view_type =
    std::remove_cvref_t<decltype(view_of(std::declval<std::remove_reference_t<T>&>()))>;

// How a kernel can use the elements of a view of `T`.
template <class T>
inline constexpr access_mode mode_of =
    std::is_volatile_v<T> || std::is_base_of_v<synchronizing_element, traits_of<T>>
        ? access_mode::atomic
        : (std::is_const_v<T> ? access_mode::read : access_mode::write);

// The visitor that `argument_traits::views` receives. It adds the owner of every view to `refs`,
// with the bytes that the view reaches.
struct view_collector {
  resource_refs& refs;
  index64* longest_span32 = nullptr;
  access_mode strongest = access_mode::write;
  std::uint64_t* multicasts = nullptr;

  template <class... Values>
  void operator()(const Values&... values) const;

  [[nodiscard]] view_collector limited_to(access_mode mode) const noexcept {
    return {refs, longest_span32, weaker(strongest, mode), multicasts};
  }

  template <class T>
  [[nodiscard]] memory_access access_to(T* first, index64 count) const noexcept {
    if constexpr (requires { sizeof(T); }) {
      // NOLINTNEXTLINE(bugprone-sizeof-expression): T may be a pointer
      const index64 bytes = count * sizeof(T);
      memory_access touched = memory_access::to(static_cast<const volatile void*>(first), bytes,
                                                weaker(strongest, mode_of<T>));
      touched.stored_views = access_mode::write;
      return touched;
    } else {
      return memory_access::unknown();
    }
  }

  template <class T>
  void add_elements(token key, T* first, index64 count) const {
    if constexpr (requires { sizeof(T); }) {
      // NOLINTNEXTLINE(bugprone-sizeof-expression): T may be a pointer
      refs.add_view(key, static_cast<const volatile void*>(first), count * sizeof(T),
                    weaker(strongest, mode_of<T>));
    } else {
      refs.add(key, memory_access::unknown());
    }
  }

  // For a view that is used like a pointer into `extent` elements. Unless `whole`, a kernel is
  // usually told separately how many of them to use.
  template <class Inside>
  void add_pointer(const Inside& view, bool whole) const {
    memory_access touched = access_to(view.data, view.extent);
    if (touched.certain) touched.first -= access_to(view.data, view.position).run_bytes;
    touched.certain = touched.certain && whole;
    refs.add(view.key, touched);
  }

  template <class T>
  void add_rows(token key, T* const* table, index64 rows) const {
    memory_access touched = access_to(table, rows);
    touched.mode = rows > 0 ? access_mode::read : access_mode::none;
    touched.stored_views = weaker(strongest, mode_of<T>);
    refs.add(key, touched);
  }

  void note_32_bit_extent(index64 extent) const noexcept {
    if (longest_span32 != nullptr && *longest_span32 < extent) *longest_span32 = extent;
  }

  // Each cluster axis has 16 bits, one for each number of blocks.
  void note_multicast(std::uint32_t blocks, std::size_t axis) const noexcept {
    if (multicasts != nullptr && blocks > 1) *multicasts |= 1ULL << (16 * axis + blocks - 1);
  }
};

template <class T>
concept lists_views =
    requires(const T& value, view_collector& visit) { traits_of<T>::views(value, visit); };

// Classes like std::array. Structured bindings use their tuple protocol, which hides the array
// member, so they are inspected through `value_type` instead.
template <class T>
concept array_class = aggregate_class<T> && requires(const T& values) {
  typename T::value_type;
  std::tuple_size<T>::value;
  values.begin();
};

template <class T>
concept complex_number = requires(const T& number) {
  { number.real() } -> std::convertible_to<typename T::value_type>;
  { number.imag() } -> std::convertible_to<typename T::value_type>;
  requires std::is_arithmetic_v<typename T::value_type> || plain_number<typename T::value_type>;
  requires sizeof(T) == 2 * sizeof(typename T::value_type);
};

// Classes like std::pair, cuda::std::pair and thrust::pair.
template <class T>
concept pair_class = requires {
  requires std::same_as<decltype(T::first), typename T::first_type>;
  requires std::same_as<decltype(T::second), typename T::second_type>;
  requires sizeof(T) == sizeof(std::pair<typename T::first_type, typename T::second_type>);
};

// Only a packed type can break the rule that a class is aligned at least as strictly as its
// members.
template <class T>
concept too_small_for_pointers = alignof(T) < alignof(void*);

template <class T>
concept small_with_union = too_small_for_pointers<T> && has_union_member<T>;

// An aggregate is checked member by member instead, because an allowed member such as __half2 makes
// it nontrivial. A type that cannot be copied at all, such as cuda::atomic<int>, has no copy
// constructor that copying its bytes would skip.
template <class T>
concept copies_as_bytes = std::is_trivially_destructible_v<T> &&
                          (aggregate_class<T> || std::is_trivially_copy_constructible_v<T> ||
                           (!std::is_copy_constructible_v<T> && too_small_for_pointers<T>));

template <class T>
concept like_closure = !std::is_copy_assignable_v<T> && requires { &T::operator(); };

// Why a type cannot be copied to the GPU.
enum class flaw : std::uint8_t { none, pointer, reference, owner, not_bytes, captures, opaque };

struct finding {
  flaw problem = flaw::none;
  bool has_views = false;
};

template <class T>
consteval finding inspect();

template <class... Members>
consteval finding inspect_all(type_list<Members...> /*members*/) {
  finding all;
  for (const finding member : {inspect<Members>()...}) {
    if (all.problem == flaw::none) all.problem = member.problem;
    all.has_views = all.has_views || member.has_views;
  }
  return all;
}

template <class T>
consteval finding inspect() {
  using plain = std::remove_cv_t<std::remove_all_extents_t<T>>;
  if constexpr (std::is_reference_v<plain>) {
    return {flaw::reference};
  } else if constexpr (std::is_pointer_v<plain>) {
    return {flaw::pointer};
  } else if constexpr (std::is_scalar_v<plain> || plain_number<plain>) {
    return {};
  } else if constexpr (owner_type<plain>) {
    return {flaw::owner};
  } else if constexpr (opted_in<plain> && !std::is_polymorphic_v<plain>) {
    return {flaw::none, lists_views<plain>};
  } else if constexpr (std::is_empty_v<plain> || complex_number<plain>) {
    return {};
  } else if constexpr (std::is_polymorphic_v<plain> || !copies_as_bytes<plain>) {
    return {flaw::not_bytes};
  } else if constexpr (small_with_union<plain>) {
    return {};
  } else if constexpr (array_class<plain>) {
    return inspect<typename plain::value_type>();
  } else if constexpr (pair_class<plain>) {
    return inspect_all(type_list<typename plain::first_type, typename plain::second_type>{});
  } else if constexpr (has_reachable_members<plain>) {
    return inspect_all(member_types<plain>{});
  } else if constexpr (too_small_for_pointers<plain>) {
    return {};
  } else {
    return {like_closure<plain> ? flaw::captures : flaw::opaque};
  }
}

template <class T>
concept holds_views = inspect<T>().has_views;

// Fails to compile if T cannot be copied to the GPU. It returns true for use in a static_assert.
template <class T, flaw Found = inspect<T>().problem>
consteval bool require_gpu_safe() {
  static_assert(Found != flaw::pointer,
                "cudasafe: a raw pointer could point to host memory; hold a device_span or "
                "device_ptr, or use device_ptr_array");
  static_assert(
      Found != flaw::reference,
      "cudasafe: a reference member refers to host memory; hold the value, or a device_ptr");
  static_assert(Found != flaw::owner,
                "cudasafe: an owner cannot be stored on the GPU; store its view()");
  static_assert(Found != flaw::not_bytes,
                "cudasafe: the type is not trivially copyable, like a host container or a struct "
                "with an owner in it; upload with to_device, and hold views, or specialise "
                "argument_traits if copying its bytes is enough");
  static_assert(Found != flaw::captures,
                "cudasafe: captures cannot be checked or kept alive, unless all are numbers of at "
                "most 4 bytes; pass them as arguments, or use a struct with members");
  static_assert(Found != flaw::opaque,
                "cudasafe: cannot look inside the type for host pointers (std::span, private "
                "members, a constructor, captures, a union or a base with members); use a plain "
                "struct of views, specialise argument_traits, or pass unsafe::trust(value)");
  return true;
}

// The element type of an owner's view. Elements that contain views are read-only, so the set of
// buffers that they keep alive is fixed, and no reference cycle can form.
template <class T>
using viewed_element = std::conditional_t<holds_views<T>, const T, T>;

template <class T>
void collect_views(const T& value, view_collector visit) {
  if constexpr (std::is_same_v<T, token>) {
    visit.refs.add(value, memory_access::unknown());
  } else if constexpr (owner_type<const T>) {
    visit(view_of(value));
  } else if constexpr (!holds_views<T>) {
    return;
  } else if constexpr (lists_views<T>) {
    traits_of<T>::views(value, visit);
  } else if constexpr (std::is_array_v<T> || array_class<T>) {
    for (const auto& element : value) visit(element);
  } else if constexpr (pair_class<T>) {
    visit(value.first, value.second);
  } else {
    visit_members(value, [visit](auto /*types*/, const auto&... members) { visit(members...); });
  }
}

template <class... Values>
void view_collector::operator()(const Values&... values) const {
  (collect_views(values, *this), ...);
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
