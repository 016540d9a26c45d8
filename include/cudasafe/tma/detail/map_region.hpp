// The region of a tensor map, which issues one cp.async.bulk.tensor for each of a tile's boxes.
#pragma once

#include <cuda/ptx>
#include <cudasafe/tma/detail/cache_policy.hpp>
#include <cudasafe/tma/region.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// A block's position along the multicast axis, and the CTA mask of the blocks that receive its
// slices.
struct multicast_role {
  std::uint32_t position;
  std::uint16_t blocks;
};

template <std::uint32_t Blocks, std::size_t Axis>
__device__ multicast_role role_in_cluster() {
  namespace sreg = cuda::ptx;
  const std::uint32_t size[] = {sreg::get_sreg_cluster_nctaid_x(),
                                sreg::get_sreg_cluster_nctaid_y(),
                                sreg::get_sreg_cluster_nctaid_z()};
  const std::uint32_t place[] = {sreg::get_sreg_cluster_ctaid_x(), sreg::get_sreg_cluster_ctaid_y(),
                                 sreg::get_sreg_cluster_ctaid_z()};
  expect(size[Axis] == Blocks, "a multicast must span the cluster along its axis",
         {"multicast", Blocks}, {"cluster", size[Axis]});
  const std::uint32_t apart = Axis == 0 ? 1 : Axis == 1 ? size[0] : size[0] * size[1];
  std::uint32_t blocks = 0;
  for (std::uint32_t i = 0; i < Blocks; ++i) blocks |= 1U << i * apart;
  return {place[Axis], static_cast<std::uint16_t>(
                           blocks << (sreg::get_sreg_cluster_ctarank() - place[Axis] * apart))};
}

// A coordinate of 2^31 or more wraps to a negative value. Extents are at most 2^31, so the box is
// out of bounds either way.
__device__ inline std::int32_t advance_coordinate(std::int32_t coordinate, std::uint32_t distance) {
  return static_cast<std::int32_t>(static_cast<std::uint32_t>(coordinate) + distance);
}

template <tma::map_type Map>
class row_limited_region;

// One tile of a map's tensor. `Origin::set_coordinates(box, slice)` sets the coordinates of the
// first box of each slice.
template <tma::map_type Map, class Origin>
class map_region : public region_base {
  using plan = plan_of<Map>;
  using reads = ptx::box_reads<Map::rank(), plan::is_im2col>;

 public:
  using tile_type = Map::tile_type;
  static constexpr bool is_multicast = plan::multicast > 1;

  __device__ map_region(const Map& map, const Origin& origin, tma::cache hint)
      : map_(&map), origin_(origin), hint_(hint) {}

  template <tma::tile_type Tile>
  __host__ __device__ static consteval bool require_tile() {
    static_assert(std::is_same_v<std::remove_const_t<Tile>, typename Map::tile_type>,
                  "cudasafe: the tile's element type, shape or swizzle is not the map's; declare "
                  "it as typename Map::tile_type");
    return true;
  }

 private:
  friend transfers;
  template <tma::map_type>
  friend class row_limited_region;

  [[nodiscard]] __device__ static std::uint32_t bytes() { return plan::layout::payload_bytes; }

  __device__ void load(tile_place tile, std::uint32_t barrier) const {
    if constexpr (is_multicast) {
      constexpr std::uint32_t own = plan::slices / plan::multicast;
      const multicast_role share = role_in_cluster<plan::multicast, plan::cluster_axis>();
      each_box<own>(share.position * own, tile, [&](ptx::box_operands& box) {
        box.barrier = barrier;
        box.blocks = share.blocks;
        reads::multicast(box);
      });
    } else {
      each_box(0, tile, [&](ptx::box_operands& box) {
        box.barrier = barrier;
        reads::load(box);
      });
    }
  }

  __device__ void prefetch() const {
    each_box(0, {}, [](const ptx::box_operands& box) { reads::prefetch(box); });
  }

  __device__ void store(tile_place tile) const {
    each_stored_box(tile, [](const ptx::box_operands& box) { ptx::store_box<Map::rank()>(box); });
  }

  template <class Operation>
  __device__ void reduce(tile_place tile, Operation operation) const {
    constexpr bool bitwise =
        one_of<Operation, cuda::ptx::op_and_op_t, cuda::ptx::op_or_op_t, cuda::ptx::op_xor_op_t>;
    constexpr std::size_t unsigned_encoding =
        map_encodings<typename Map::value_type, plan::writable> - 1;
    const encoded_map* map = &access::inside(*map_).encoded[bitwise ? unsigned_encoding : 0];
    each_stored_box(tile, [&](const ptx::box_operands& box) {
      std::int32_t at[Map::rank()];
      for (std::size_t i = 0; i < Map::rank(); ++i) at[i] = box.at[i];
      cuda::ptx::cp_reduce_async_bulk_tensor(cuda::ptx::space_global, cuda::ptx::space_shared,
                                             operation, map, at,
                                             __cvta_shared_to_generic(box.tile));
    });
  }

  template <std::uint32_t Slices = plan::slices, class Issue>
  __device__ __forceinline__ void each_box(std::uint32_t first_slice, tile_place tile,
                                           Issue issue) const {
    ptx::box_operands box{.map = map_, .hint = {hint_ != tma::cache::normal, policy_for(hint_)}};
#pragma unroll
    for (std::uint32_t i = 0; i < Slices; ++i) {
      origin_.set_coordinates(box, first_slice + i);
      box.at[Map::rank() - 1] |= access::inside(*map_).outside;
#pragma unroll
      for (std::uint32_t panel = 0; panel < plan::layout::panels; ++panel) {
        box.tile = tile.address + panel * tile.panel_bytes + (first_slice + i) * plan::slice_bytes;
        issue(box);
        box.at[0] = advance_coordinate(box.at[0], plan::layout::panel_columns);
      }
    }
  }

  template <class Issue>
  __device__ __forceinline__ void each_stored_box(tile_place tile, Issue issue) const {
    static_assert(plan::writable,
                  "cudasafe: the map is for loads only; make it a tma::store_map, which the host "
                  "checks for stores");
    bool first = true;
    each_box(0, tile, [&](const ptx::box_operands& box) {
      if (first) {
        first = false;
        for (std::size_t i = 0; i < Map::rank(); ++i) {
          expect(box.at[i] >= 0, "a store's coordinates must not be negative",
                 {"axis", Map::rank() - 1 - i}, {"coordinate", box.at[i]});
        }
      } else if (box.at[0] < 0 || box.at[Map::rank() - 1 - plan::sliced_axis] < 0) {
        // The coordinate has wrapped, and a store to a negative one is an illegal instruction.
        return;
      }
      issue(box);
    });
  }

  const Map* map_;
  Origin origin_;
  tma::cache hint_;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
