// The resources that a graph's exec keeps alive, which updates replace while launches are in
// flight.
#pragma once

#include <cudasafe/detail/lifetime/callback_errors.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// A holder that keeps resources at numbered positions, so that replacing one takes constant time.
class launchable : public resource {
 public:
  ~launchable() override {
    const registry_lock state;
    log_->closed = true;
    log_->release();
  }

  // Keeps `item` in place of the resource at `position`, or appends it if `position` is past the
  // end. Returns the position used.
  std::size_t replace(std::size_t position, resource& item) {
    resource* unreferenced = nullptr;
    if (const registry_lock state; true) {
      if (position > tracking.kept.size()) position = tracking.kept.size();
      tracking.uses.drop_completed();
      traversal walk(*state);
      put(walk, position, &item, unreferenced);
    }
    release_loop::run(unreferenced, deleters::run, nullptr);
    return position;
  }

  // Makes the positions from `first` on keep exactly what `source` keeps, in the same order.
  void mirror(std::size_t first, const resource& source) {
    resource* unreferenced = nullptr;
    if (const registry_lock state; true) {
      tracking.uses.drop_completed();
      traversal walk(*state);
      const list<resource_link>& wanted = source.tracking.kept;
      for (std::size_t i = 0; i < wanted.size(); ++i)
        put(walk, first + i, wanted[i].other, unreferenced);
      for (; tracking.kept.size() > first + wanted.size(); tracking.kept.pop_back())
        put(walk, tracking.kept.size() - 1, nullptr, unreferenced);
    }
    release_loop::run(unreferenced, deleters::run, nullptr);
  }

  // Notes that the user has the exec's handle, and may launch it with raw calls.
  void expose() {
    const registry_lock state;
    log_->countable = false;
  }

  // Calls `enqueue`, which returns CUDA's status, and notes which stream will run the callbacks.
  template <std::invocable Enqueue>
  cudaError_t launch(const submission& work, Enqueue enqueue) {
    if (!has_callbacks) return enqueue();
    std::uint64_t number = 0;
    if (const registry_lock state; true) {
      log_->drop_finished();
      number = log_->launches();
      log_->pending.push_back(record_for(work));
    }
    const cudaError_t status = enqueue();
    const std::uint64_t tick = work.line()->advance().tick;
    const registry_lock state;
    if (number >= log_->finished) log_->pending[number - log_->finished].last_tick = tick;
    if (status != cudaSuccess) log_->countable = false;
    return status;
  }

 private:
  // Requires the lock.
  void put(traversal& walk, std::size_t position, resource* item, resource*& unreferenced) {
    if (position < tracking.kept.size()) {
      if (tracking.kept[position].other == item) return;
      // An item that only changes position survives this, because the mirrored graph still refers
      // to it.
      if (resource* former = unlink(*this, position))
        registry::drop_reference(*former, unreferenced);
    }
    if (item == nullptr) return;
    link(*this, position, *item);
    if (!item->has_callbacks) return;
    walk.from(*item, &resource_tracking::kept, [&](resource& reached) {
      if (reached.has_callbacks && reached.runs_user_code)
        static_cast<callback&>(reached).add_log(*log_);
      return reached.has_callbacks;
    });
    // A child that is embedded twice runs its callbacks twice in each launch.
    if (walk.met_again_with_callbacks()) log_->countable = false;
  }

  launch_log* log_ = new launch_log;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
