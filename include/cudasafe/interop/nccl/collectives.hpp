// The collectives, and sends and receives. Their counts and types come from the views.
#pragma once

#include <cudasafe/interop/nccl/group.hpp>
#include <cudasafe/memory/copy.hpp>

namespace cudasafe::inline CUDASAFE_ABI {
namespace nccl {

/// How a reduction combines the ranks' elements.
enum class reduction : std::uint8_t {
  sum = ncclSum,       ///< Their sum.
  product = ncclProd,  ///< Their product.
  max = ncclMax,       ///< The largest.
  min = ncclMin,       ///< The smallest.
  average = ncclAvg    ///< Their sum, divided by the number of ranks.
};

}  // namespace nccl

namespace detail {

template <class Range, class T = std::remove_const_t<flat_element<Range>>>
consteval ncclDataType_t reduced_type() {
  constexpr bool whole = std::is_integral_v<T> && !std::is_same_v<T, bool> && sizeof(T) != 2;
  static_assert(whole || one_of<T, float, double, __half, __nv_bfloat16>,
                "cudasafe: NCCL reduces float, double, 16-bit floats, and integers of 8, 32 or 64 "
                "bits; view a vector type's elements with as<U>()");
  if constexpr (whole) {
    constexpr bool sign = std::is_signed_v<T>;
    return sizeof(T) == 1   ? (sign ? ncclInt8 : ncclUint8)
           : sizeof(T) == 4 ? (sign ? ncclInt32 : ncclUint32)
                            : (sign ? ncclInt64 : ncclUint64);
  } else {
    return std::is_same_v<T, float>    ? ncclFloat32
           : std::is_same_v<T, double> ? ncclFloat64
           : std::is_same_v<T, __half> ? ncclFloat16
                                       : ncclBfloat16;
  }
}

template <class Range>
endpoint nccl_endpoint(Range& range, source_line where) {
  static_assert(gpu_range<Range>,
                "cudasafe: NCCL takes buffers and spans; upload host data with to_device, and "
                "flatten an array with view().flat()");
  static_assert(!holds_views<std::remove_const_t<flat_element<Range>>>,
                "cudasafe: a view means nothing to another rank; send the elements themselves");
  return endpoint_at(range, where);
}

// The ends of a collective. The longer has `parts` times the length of the shorter.
struct collective_ends {
  endpoint from;
  endpoint to;

  template <class From, class To>
  collective_ends(From& source, To& target, source_line where)
      : from(nccl_endpoint(source, where)), to(nccl_endpoint(target, where)) {
    static_assert(require_copyable<flat_element<From>, flat_element<To>>());
  }

  // In place, the shorter must be the longer's part number `own`.
  static void check(const endpoint& shorter, const endpoint& longer, int parts, int own,
                    source_line where) {
    if (shorter.count * parts != longer.count) {
      fail(parts == 1
               ? "the collective needs the same length at both ends"
               : "the collective needs one end as long as the other times the number of ranks",
           {{"one end", shorter.count},
            {"the other", longer.count},
            parts == 1 ? fact{} : fact{"ranks", parts}},
           where);
    }
    const index64 offset = index64{word_of(shorter.address)} - index64{word_of(longer.address)};
    if (overlap(shorter, longer) && offset != index64{own} * shorter.bytes()) {
      fail(
          "the ends of a collective overlap, but not as in place: the same range, or this rank's "
          "own part",
          {{"offset in bytes", offset}, {"in place", index64{own} * shorter.bytes()}}, where);
    }
  }
};

inline void check_rank(int rank, const nccl::communicator& ranks, source_line where) {
  expect(rank >= 0 && rank < ranks.size(), "there is no such rank", {"rank", rank},
         {"ranks", ranks.size()}, where);
}

inline void submit_nccl(stream_ref stream, const nccl::communicator& ranks, const endpoint& from,
                        const endpoint& to, source_line where, nccl_group::call make) {
  nccl::group([&] { nccl_group::open()->add(stream, ranks, from, to, std::move(make), where); });
}

inline std::size_t count_of(const endpoint& end) noexcept {
  return static_cast<std::size_t>(end.count);
}

}  // namespace detail

namespace nccl {

/// Combines every rank's `from` into every rank's `to`, which may be the same range. Like each call
/// here, it takes buffers and spans, keeps them alive, and works under capture.
///
/// @pre Every rank makes the same call, with the same length and element type.
/// @throws usage_error if the lengths differ, the ranges overlap in part, or the communicator is of
///   another device than the stream.
/// @throws library_error if NCCL fails.
///
/// ```cpp
/// nccl::all_reduce(streams[i], ranks[i], values[i], values[i]);
/// ```
template <class From, class To>
void all_reduce(stream_ref stream, const communicator& ranks, From&& from, To&& to,
                reduction combine = reduction::sum, source_line where = {}) {
  const detail::collective_ends ends(from, to, where);
  detail::collective_ends::check(ends.from, ends.to, 1, 0, where);
  detail::submit_nccl(stream, ranks, ends.from, ends.to, where,
                      [=](ncclComm_t native, cudaStream_t on) {
                        return ncclAllReduce(ends.from.address, ends.to.address,
                                             detail::count_of(ends.to), detail::reduced_type<To>(),
                                             static_cast<ncclRedOp_t>(combine), native, on);
                      });
}

/// Combines every rank's `from` into the `to` of rank `root`. The other ranks' `to` may be empty.
template <class From, class To>
void reduce(stream_ref stream, const communicator& ranks, From&& from, To&& to, int root,
            reduction combine = reduction::sum, source_line where = {}) {
  detail::check_rank(root, ranks, where);
  detail::collective_ends ends(from, to, where);
  if (root == ranks.rank()) {
    detail::collective_ends::check(ends.from, ends.to, 1, 0, where);
  } else {
    ends.to = {};
  }
  detail::submit_nccl(stream, ranks, ends.from, ends.to, where,
                      [=](ncclComm_t native, cudaStream_t on) {
                        return ncclReduce(ends.from.address, ends.to.address,
                                          detail::count_of(ends.from), detail::reduced_type<To>(),
                                          static_cast<ncclRedOp_t>(combine), root, native, on);
                      });
}

/// Combines every rank's `from`, and gives each rank's `to` its own equal part of the result.
template <class From, class To>
void reduce_scatter(stream_ref stream, const communicator& ranks, From&& from, To&& to,
                    reduction combine = reduction::sum, source_line where = {}) {
  const detail::collective_ends ends(from, to, where);
  detail::collective_ends::check(ends.to, ends.from, ranks.size(), ranks.rank(), where);
  detail::submit_nccl(
      stream, ranks, ends.from, ends.to, where, [=](ncclComm_t native, cudaStream_t on) {
        return ncclReduceScatter(ends.from.address, ends.to.address, detail::count_of(ends.to),
                                 detail::reduced_type<To>(), static_cast<ncclRedOp_t>(combine),
                                 native, on);
      });
}

/// Lays every rank's `from` end to end in every rank's `to`. The elements may have any type.
template <class From, class To>
void all_gather(stream_ref stream, const communicator& ranks, From&& from, To&& to,
                source_line where = {}) {
  const detail::collective_ends ends(from, to, where);
  detail::collective_ends::check(ends.from, ends.to, ranks.size(), ranks.rank(), where);
  detail::submit_nccl(stream, ranks, ends.from, ends.to, where,
                      [=](ncclComm_t native, cudaStream_t on) {
                        return ncclAllGather(ends.from.address, ends.to.address, ends.from.bytes(),
                                             ncclUint8, native, on);
                      });
}

/// Copies the `values` of rank `root` into those of every other rank.
template <class Range>
void broadcast(stream_ref stream, const communicator& ranks, Range&& values, int root,
               source_line where = {}) {
  detail::check_rank(root, ranks, where);
  const detail::endpoint all = detail::collective_ends(values, values, where).to;
  detail::submit_nccl(stream, ranks, all, root == ranks.rank() ? detail::endpoint{} : all, where,
                      [=](ncclComm_t native, cudaStream_t on) {
                        return ncclBroadcast(all.address, all.address, all.bytes(), ncclUint8, root,
                                             native, on);
                      });
}

/// Sends `from` to rank `peer`, which must `receive` as many bytes. It occupies the stream until
/// then, so an exchange, or a send to the own rank, must be in a `group`.
template <class From>
void send(stream_ref stream, const communicator& ranks, From&& from, int peer,
          source_line where = {}) {
  detail::check_rank(peer, ranks, where);
  const detail::endpoint sent = detail::nccl_endpoint(from, where);
  detail::submit_nccl(stream, ranks, sent, {}, where, [=](ncclComm_t native, cudaStream_t on) {
    return ncclSend(sent.address, sent.bytes(), ncclUint8, peer, native, on);
  });
}

/// Receives into `to` what rank `peer` sends.
template <class To>
void receive(stream_ref stream, const communicator& ranks, To&& to, int peer,
             source_line where = {}) {
  detail::check_rank(peer, ranks, where);
  const detail::endpoint received = detail::collective_ends(to, to, where).to;
  detail::submit_nccl(stream, ranks, {}, received, where, [=](ncclComm_t native, cudaStream_t on) {
    return ncclRecv(received.address, received.bytes(), ncclUint8, peer, native, on);
  });
}

}  // namespace nccl
}  // namespace cudasafe::inline CUDASAFE_ABI
