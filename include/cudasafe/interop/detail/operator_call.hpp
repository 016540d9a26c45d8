// Checks one call of a PyTorch operator against its signature, and allocates its results. None of
// that reads an element, so it also serves torch.compile, whose sizes are symbolic.
#pragma once

#include <ATen/EmptyTensor.h>
#include <ATen/MemoryOverlap.h>
#include <ATen/core/grad_mode.h>
#include <ATen/core/stack.h>
#include <ATen/ops/empty.h>

#include <cudasafe/interop/detail/operator_signature.hpp>
#include <cudasafe/interop/torch.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

class operator_call {
 public:
  operator_call(const std::string& name, const operator_signature& signature,
                std::span<const operand_type> types, torch::jit::Stack& stack)
      : name_(name),
        signature_(signature),
        types_(types),
        stack_(stack),
        first_(stack.size() - signature.inputs) {}

  [[nodiscard]] const c10::IValue& value(std::size_t i) const { return stack_[first_ + i]; }
  [[nodiscard]] const stated_argument& stated(std::size_t i) const {
    return signature_.arguments[i];
  }
  [[nodiscard]] const at::Tensor& first_tensor() const { return value(leader_).toTensor(); }

  // Calls `work`, and adds the operator's and the argument's names to what it throws.
  template <std::invocable Work>
  decltype(auto) blaming(std::size_t i, Work work) const {
    try {
      return work();
    } catch (const usage_error& failure) {
      raise(usage_error(
          c10::str(name_, ": argument '", stated(i).name, "': ", failure.what()).c_str()));
    }
  }

  // Returns the first function whose dtypes are those of the inputs.
  [[nodiscard]] std::size_t choose(std::span<const std::vector<at::ScalarType>> functions) const {
    const auto matching = [&](const std::vector<at::ScalarType>& dtypes) {
      std::size_t i = 0;
      while (i < signature_.inputs &&
             (!value(i).isTensor() || value(i).toTensor().scalar_type() == dtypes[i]))
        ++i;
      return i;
    };
    const auto best = std::ranges::max_element(functions, {}, matching);
    if (const std::size_t i = matching(*best); i < signature_.inputs) {
      std::string needed;
      for (const std::vector<at::ScalarType>& dtypes : functions) {
        if (matching(dtypes) == i) needed += (needed.empty() ? "" : " or ") + dtype_name(dtypes[i]);
      }
      blaming(i, [&] {
        fail("the tensor has the wrong dtype; convert it",
             {{"dtype", dtype_name(value(i).toTensor().scalar_type()).c_str()},
              {"needed", needed.c_str()}},
             nowhere());
      });
    }
    return static_cast<std::size_t>(best - functions.begin());
  }

  // A registered backward calls the operator with gradients off. Without one, PyTorch would go on
  // and leave the operator out of the gradient.
  void check_gradients() const {
    for (std::size_t i = 0; i < signature_.inputs; ++i) {
      if (!value(i).isTensor()) continue;
      blaming(i, [&] {
        const at::Tensor& tensor = value(i).toTensor();
        if (tensor._fw_grad(0).defined())
          fail("the tensor has a tangent, and operators have no forward-mode gradient", {},
               nowhere());
        if (!at::GradMode::is_enabled() || !tensor.requires_grad()) return;
        fail(
            "the tensor needs a gradient, and the operator has no backward; add one with "
            "torch.library.register_autograd, or call it under torch.no_grad()",
            {}, nowhere());
      });
    }
  }

  void check_inputs(bool is_traced) {
    for (std::size_t i = 0; i < signature_.inputs; ++i) {
      if (types_[i].kind == operand_kind::integer && !value(i).isNone())
        sizes_.push_back({stated(i).name, value(i).toSymInt(), i});
    }
    while (!value(leader_).isTensor()) ++leader_;
    for (std::size_t i = leader_; i < signature_.inputs; ++i) {
      if (!value(i).isTensor()) continue;
      blaming(i, [&] {
        const at::Tensor& tensor = value(i).toTensor();
        if (!is_traced) check_memory(tensor, types_[i].is_writable);
        check_device(tensor);
        check_shape(i, tensor.sym_sizes());
      });
    }
  }

  // Pushes the results, after which `value` has them too.
  void allocate_results(std::span<const at::ScalarType> dtypes) {
    for (std::size_t i = signature_.inputs; i < signature_.count; ++i) {
      c10::SymDimVector shape;
      if (stated(i).has_batch) shape.assign(batch_.begin(), batch_.end());
      for (const std::string_view label : stated(i).labels())
        shape.push_back(is_digit(label[0]) ? number(label) : find(label)->size);
      blaming(i, [&] {
        for (const c10::SymInt& size : shape) {
          if (const auto known = size.maybe_as_int(); known && *known < 0)
            fail("the result would have a negative size", {{"size", *known}}, nowhere());
        }
      });
      stack_.emplace_back(at::empty_symint(shape, first_tensor().options().dtype(dtypes[i])));
    }
  }

  void drop_inputs() {
    const auto first = stack_.begin() + static_cast<std::ptrdiff_t>(first_);
    stack_.erase(first, first + static_cast<std::ptrdiff_t>(signature_.inputs));
  }

 private:
  struct named_size {
    std::string_view label;
    c10::SymInt size;
    std::size_t argument;
  };

  static std::string dtype_name(at::ScalarType dtype) { return c10::getDtypeNames(dtype).first; }
  static c10::SymInt number(std::string_view label) { return std::stoll(std::string(label)); }

  // A size that depends on data is unknown while tracing, so this leaves it to the real call.
  static bool agree(const c10::SymInt& a, const c10::SymInt& b) {
    return a.sym_eq(b).expect_true(__FILE__, __LINE__);
  }

  [[nodiscard]] const named_size* find(std::string_view label) const {
    const auto* const found = std::ranges::find(sizes_, label, &named_size::label);
    return found == sizes_.end() ? nullptr : found;
  }

  // This is for traced calls too, since one meta tensor among real ones makes a call look traced.
  void check_device(const at::Tensor& tensor) const {
    if (tensor.device() == first_tensor().device()) return;
    fail("the tensors are on different devices",
         {{"device", tensor.device().str().c_str()},
          {"first tensor's", first_tensor().device().str().c_str()}},
         nowhere());
  }

  static void check_memory(const at::Tensor& tensor, bool is_written) {
    require_plain(tensor, nowhere());
    if (tensor.numel() == 0) return;
    const auto span = [&](std::size_t item_bytes, std::int64_t offset) {
      return index64{at::detail::computeStorageNbytes(tensor.sizes(), tensor.strides(), item_bytes,
                                                      static_cast<std::size_t>(offset))};
    };
    const index64 needed = span(tensor.itemsize(), tensor.storage_offset());
    expect(needed <= tensor.storage().nbytes(), "the tensor's storage has been shrunk or freed",
           {"bytes", tensor.storage().nbytes()}, {"needed", needed}, nowhere());
    if (is_written &&
        (span(1, 0) < tensor.numel() || at::has_internal_overlap(tensor) == at::MemOverlap::Yes))
      fail("the tensor repeats its elements, so it cannot be written; clone it", {}, nowhere());
  }

  void check_shape(std::size_t i, c10::SymIntArrayRef shape) {
    const stated_argument& own = stated(i);
    const index64 rank = own.has_shape ? index64{own.rank} : index64{types_[i].rank};
    if (own.has_batch ? shape.size() < rank : rank >= 0 && shape.size() != rank) {
      fail("the tensor has the wrong rank; reshape it",
           {{"rank", shape.size()}, {own.has_batch ? "needed at least" : "needed", rank}},
           nowhere());
    }
    const auto refuse = [&](std::string_view label, const auto& found, const auto& needed,
                            std::size_t source) {
      fail("the tensor has the wrong size",
           {{"along", std::string(label).c_str()},
            {"size", c10::str(found).c_str()},
            {"needed", c10::str(needed).c_str()},
            source == i ? fact{} : fact{"as in", std::string(stated(source).name).c_str()}},
           nowhere());
    };
    const c10::SymIntArrayRef leading = shape.slice(0, shape.size() - own.rank);
    if (own.has_batch && !batch_source_) {
      batch_source_ = i;
      batch_ = leading;
    } else if (own.has_batch && !std::ranges::equal(leading, batch_, agree)) {
      refuse("...", leading, batch_, *batch_source_);
    }
    for (std::size_t axis = 0; axis < own.rank; ++axis) {
      const std::string_view label = own.axes[axis];
      const c10::SymInt& size = shape[leading.size() + axis];
      if (is_digit(label[0])) {
        if (!agree(size, number(label)))
          refuse(c10::str("axis ", leading.size() + axis), size, label, i);
      } else if (const named_size* known = find(label); known == nullptr) {
        sizes_.push_back({label, size, i});
      } else if (!agree(size, known->size)) {
        refuse(label, size, known->size, known->argument);
      }
    }
  }

  const std::string& name_;
  const operator_signature& signature_;
  std::span<const operand_type> types_;
  torch::jit::Stack& stack_;
  std::size_t first_;
  std::size_t leader_ = 0;  // the first tensor, whose device the call runs on
  c10::SmallVector<named_size, 8> sizes_;
  c10::SymIntArrayRef batch_;
  std::optional<std::size_t> batch_source_;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
