// Turns a call's arguments into bytes that are equal only if the arguments are.
#pragma once

#include <array>
#include <cudasafe/launch/config.hpp>
#include <cudasafe/launch/shared_span.hpp>
#include <cudasafe/launch/trust.hpp>
#include <string>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// It goes member by member where it can, because padding would make equal arguments differ.
template <class T>
void append_key(std::string& key, const T& value) {
  const auto append_all = [&](const auto&... parts) { (append_key(key, parts), ...); };
  if constexpr (std::is_empty_v<T>) {
    return;
  } else if constexpr (std::is_array_v<T> || array_class<T>) {
    for (const auto& element : value) append_key(key, element);
  } else if constexpr (std::is_base_of_v<addressable_view, traits_of<T>> &&
                       requires { value.shape(), value.strides(); }) {
    append_all(access::inside(value).data, access::inside(value).key, value.shape(),
               value.strides());
  } else if constexpr (pair_class<T>) {
    append_all(value.first, value.second);
  } else if constexpr (!opted_in<T> && !std::has_unique_object_representations_v<T> &&
                       !small_with_union<T> && has_reachable_members<T>) {
    visit_members(value, [&](auto /*types*/, const auto&... members) { append_all(members...); });
  } else {
    key.append(reinterpret_cast<const char*>(&value),
               sizeof value);  // NOLINT(bugprone-sizeof-expression)
  }
}

template <class T>
inline constexpr bool is_shared_request = false;
template <element T>
inline constexpr bool is_shared_request<shared<T>> = true;

// What stands for an argument in a key: its view, a function's address, or the numbers of a config
// or of its parts.
template <class T>
decltype(auto) keyed_as(T& argument, source_line where) {
  if constexpr (std::is_same_v<std::remove_const_t<T>, config>) {
    const launch_shape& shape = access::inside(argument);
    const auto& [grid, block, cluster] = std::array{shape.grid, shape.block, shape.cluster};
    return std::pair{std::array{grid.x, grid.y, grid.z, block.x, block.y, block.z, cluster.x,
                                cluster.y, cluster.z, shape.shared_bytes, shape.covered},
                     std::array{shape.clustered, shape.cooperative, shape.dependent,
                                shape.from_occupancy, shape.may_start_early, shape.block_is_open}};
  } else if constexpr (std::is_base_of_v<size3, T>) {
    return std::array{argument.x, argument.y, argument.z};
  } else if constexpr (std::is_function_v<std::remove_pointer_t<T>>) {
    return reinterpret_cast<std::uintptr_t>(+argument);
  } else if constexpr (is_shared_request<std::remove_const_t<T>>) {
    return index64{argument.count};
  } else {
    return view_of(argument, where);
  }
}

template <class T>
using keyed_type = std::remove_cvref_t<decltype(keyed_as(std::declval<T&>(), nowhere()))>;

// Its address stands for the types of a body and its arguments.
template <class... Types>
inline char call_identity;

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
