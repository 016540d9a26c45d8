// The memory of one call of a PyTorch operator: its tensors, and its temporaries.
#pragma once

#include <cudasafe/interop/torch.hpp>
#include <cudasafe/interop/torch_allocator.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// The owner of an operator's views.
class held_tensors final : public foreign_memory {
 public:
  explicit held_tensors(int on_device) noexcept
      : foreign_memory(disposal::after_uses, {on_device}) {
    runs_user_code = true;
  }

  c10::SmallVector<c10::Storage, 8> storages;
};

// While it exists, this thread's device memory comes from PyTorch.
class operator_memory final : public block_source {
 public:
  operator_memory(stream_ref stream, int device)
      : stream_(handle_of(stream)),
        is_capturing_(stream.capturing()),
        tensors_(owner<held_tensors>::make(device)),
        outer_(std::exchange(this_thread().memory_source, this)) {}
  operator_memory(const operator_memory&) = delete;
  operator_memory& operator=(const operator_memory&) = delete;

  ~operator_memory() {
    this_thread().memory_source = outer_;
    for (const auto& [key, block] : captured_) {
      if (find_resource(key) == nullptr) block->reset();
    }
  }

  // Returns the token for views of `tensor`. Under capture, PyTorch's graph pool keeps the memory,
  // and must get it back for later operators.
  token hold(const at::Tensor& tensor) {
    if (!is_capturing_) tensors_->storages.push_back(tensor.storage());
    return tensors_.key();
  }

  // PyTorch orders reuse after work on its own stream, so only other work has to be waited for.
  void release_unless_used_elsewhere() {
    if (is_capturing_ || !stream_access(stream_, nowhere()).follows_all_of(*tensors_)) return;
    tensors_->storages.clear();
    tensors_->rule = disposal::at_once;
    tensors_->runs_user_code = false;
  }

  owner<memory_block> allocate(const stream_handle& stream, index64 bytes,
                               source_line where) override {
    if (!is_capturing_ || stream.native != stream_.native) {
      static const memory_resource* const caching = new memory_resource(torch_allocator());
      return access::inside(*caching)->allocate(stream, bytes, where);
    }
    auto block = std::make_shared<torch_block>(
        torch_caching_allocator::allocate_owned(stream.native, static_cast<std::size_t>(bytes)));
    auto made = owner<borrowed_memory<std::shared_ptr<torch_block>>>::make(
        foreign_location{stream.device}, block);
    made->address = block->get();
    made->bytes = bytes;
    captured_.emplace_back(made.key(), std::move(block));
    return made;
  }

 private:
  using torch_block = decltype(torch_caching_allocator::allocate_owned(nullptr, 0));

  stream_handle stream_;
  bool is_capturing_;
  owner<held_tensors> tensors_;
  // The graph refers to these, but they go back to its pool unless a buffer outlives the call.
  std::vector<std::pair<token, std::shared_ptr<torch_block>>> captured_;
  block_source* outer_;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
