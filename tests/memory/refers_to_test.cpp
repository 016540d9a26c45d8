// Which results with_host refuses.
#include <cuda/std/span>
#include <cudasafe/memory.hpp>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <ranges>
#include <string>

namespace {

using floats = std::span<float>;

template <class... Results>
constexpr bool all_refused = (cudasafe::detail::refers_to<Results, float>() && ...);
template <class... Results>
constexpr bool all_accepted = (!cudasafe::detail::refers_to<Results, float>() && ...);

static_assert(all_refused<floats, std::span<const float, 4>, std::span<const std::byte>,
                          const void*, const float*, floats::iterator, floats::reverse_iterator,
                          cuda::std::span<float>, std::optional<floats>, std::pair<int, float*>,
                          std::tuple<float&>, std::reference_wrapper<float>, std::vector<floats>,
                          decltype(floats() | std::views::transform(std::negate()))>);
static_assert(all_accepted<void, float, const char*, std::string, std::string_view,
                           std::vector<float>, std::array<float, 4>, std::optional<float>,
                           std::pair<float, float>, std::unique_ptr<float>, std::map<int, float>,
                           std::span<int>, cudasafe::device_span<float>,
                           cudasafe::device_buffer<float>, decltype(std::views::iota(0, 4))>);
static_assert(cudasafe::detail::refers_to<std::string_view, char>());

}  // namespace
