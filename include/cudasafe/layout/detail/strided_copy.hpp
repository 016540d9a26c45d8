// Chooses how to copy between two strided arrays: by memcpy, by a kernel, or through a staging
// buffer.
#pragma once

#include <cstring>
#include <cudasafe/layout/detail/copy_kernels.hpp>
#include <cudasafe/layout/device_mdspan.hpp>
#include <cudasafe/memory/device_buffer.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// The source or destination of a copy. The strides count elements. `foreign_host` means host memory
// that cudasafe does not own.
template <std::size_t Rank>
struct strided_end {
  void* address;
  coords<Rank> strides;
  token key;
  bool foreign_host;
};

inline void copy_on_host(const char* from, char* to, const copy_plan& plan, std::size_t depth = 0) {
  if (depth == plan.axes.size()) {
    std::memcpy(to, from, static_cast<std::size_t>(plan.run));
    return;
  }
  const copy_axis axis = plan.axes[depth];
  for (std::int64_t i = 0; i < axis.extent; ++i)
    copy_on_host(from + i * axis.from, to + i * axis.to, plan, depth + 1);
}

template <element T, std::size_t Rank>
class strided_copy {
 public:
  strided_copy(stream_ref stream, const coords<Rank>& shape, source_line where)
      : stream_(stream), shape_(shape), where_(where) {}

  void operator()(const strided_end<Rank>& from, const strided_end<Rank>& to) const {
    const copy_plan plan = plan_for(from, to);
    const bool with_host = from.foreign_host || to.foreign_host;
    if (plan.axes.empty() || volume(shape_) == 0) {
      const index64 count = volume(shape_);
      copy_bytes(handle_of(stream_), {from.address, count, sizeof(T), from.key, from.foreign_host},
                 {to.address, count, sizeof(T), to.key, to.foreign_host}, where_);
      return;
    }
    if (plan.axes.back().to == 0)
      fail("the destination repeats its elements, so it cannot be written", {{"stride", 0}},
           where_);
    if (from.address == to.address)
      fail("the ends of a copy must not overlap", {{"elements", volume(shape_)}}, where_);
    // The copy engine has a fixed cost for each row, so a kernel is faster for short rows.
    constexpr std::int64_t min_memcpy_row_bytes = 512;
    const bool use_memcpy_2d = plan.is_pitched() && plan.run >= min_memcpy_row_bytes;
    if (with_host && !use_memcpy_2d) {
      through_staging(from, to);
    } else {
      submit(from, to, plan, use_memcpy_2d);
    }
  }

 private:
  [[nodiscard]] copy_plan plan_for(const strided_end<Rank>& from,
                                   const strided_end<Rank>& to) const {
    return {shape_, from.strides, to.strides, sizeof(T)};
  }

  [[nodiscard]] memory_access access_to(const strided_end<Rank>& end, access_mode mode) const {
    return repeated(memory_access::to(end.address, sizeof(T), mode), shape_, end.strides);
  }

  void submit(const strided_end<Rank>& from, const strided_end<Rank>& to, const copy_plan& plan,
              bool use_memcpy_2d) const {
    const bool with_host = from.foreign_host || to.foreign_host;
    {
      resource_refs used;
      used.add(from.key, access_to(from, access_mode::read));
      used.add(to.key, access_to(to, access_mode::write));
      submission work(handle_of(stream_), used, work_kind::kernel, where_);
      if (with_host) work.refuse_capture(CUDASAFE_PAGEABLE_RULE);
      work.declare({operation_kind::copy});
      const copy_axis rows = plan.axes.front();
      const auto size = [](std::int64_t value) { return static_cast<std::size_t>(value); };
      require(use_memcpy_2d
                  ? cudaMemcpy2DAsync(to.address, size(rows.to), from.address, size(rows.from),
                                      size(plan.run), size(rows.extent), cudaMemcpyDefault,
                                      work.stream())
                  : copy_by_kernel<T, Rank>(work.stream(), from.address, to.address, plan, where_),
              "copying between layouts", where_, {{"elements", volume(shape_)}});
    }
    if (with_host) stream_.synchronize(where_);
  }

  // Copies to or from the host through a dense device buffer. The GPU reorders the axes, because it
  // is faster at that. The host only packs or unpacks its own array, if that has gaps.
  void through_staging(const strided_end<Rank>& from, const strided_end<Rank>& to) const {
    if (stream_.capturing(where_)) fail(CUDASAFE_PAGEABLE_RULE, {}, where_);
    const strided_end<Rank>& on_host = from.foreign_host ? from : to;
    const coords<Rank> dense = dense_like(on_host.strides);
    strided_end<Rank> packed = on_host;
    packed.strides = dense;
    const bool has_gaps = !plan_for(on_host, packed).axes.empty();
    std::vector<raw_element_for<T>> elements(has_gaps ? static_cast<std::size_t>(volume(shape_))
                                                      : 0);
    if (has_gaps) packed.address = elements.data();

    const storage staging = device_storage<T>(handle_of(stream_), volume(shape_), where_);
    const strided_end<Rank> staged{staging.block()->address, dense, staging.block().key(), false};
    const auto on_cpu = [&](const strided_end<Rank>& source, const strided_end<Rank>& target) {
      if (has_gaps)
        copy_on_host(static_cast<const char*>(source.address), static_cast<char*>(target.address),
                     plan_for(source, target));
    };
    if (from.foreign_host) {
      on_cpu(from, packed);
      (*this)(packed, staged);
      (*this)(staged, to);
    } else {
      (*this)(from, staged);
      (*this)(staged, packed);
      on_cpu(packed, to);
    }
  }

  // The strides of a dense array whose axes are in the same memory order as those of `strides`.
  [[nodiscard]] coords<Rank> dense_like(const coords<Rank>& strides) const {
    coords<Rank> dense;
    for (std::size_t axis = 0; axis != Rank; ++axis) {
      dense[axis] = 1;
      for (std::size_t other = 0; other != Rank; ++other) {
        if (strides[other] < strides[axis] || (strides[other] == strides[axis] && other > axis))
          dense[axis] *= shape_[other];
      }
    }
    return dense;
  }

  stream_ref stream_;
  coords<Rank> shape_;
  source_line where_;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
