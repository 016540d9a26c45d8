// What PyTorch's dispatcher calls for an operator, and the schema that it is registered with.
#pragma once

#include <ATen/TensorUtils.h>
#include <c10/cuda/CUDAGuard.h>
#include <torch/library.h>

#include <cudasafe/interop/detail/operator_call.hpp>
#include <cudasafe/interop/detail/operator_memory.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// With `merges`, the leading axes of any number become the view's first.
template <mdspan_view View>
View view_tensor(const at::Tensor& tensor, bool merges, token key) {
  constexpr std::size_t rank = View::rank();
  c10::DimVector sizes(tensor.sizes());
  c10::DimVector steps(tensor.strides());
  if (merges) {
    const std::size_t leading = sizes.size() + 1 - rank;
    sizes.assign(1, c10::multiply_integers(tensor.sizes().slice(0, leading)));
    sizes.append(tensor.sizes().begin() + leading, tensor.sizes().end());
    const auto merged = at::detail::computeStride(tensor.sizes(), tensor.strides(), sizes);
    if (!merged)
      fail("the tensor's leading axes cannot be viewed as one; make it contiguous", {}, nowhere());
    steps = *merged;
  }
  coords<rank> shape;
  coords<rank> strides;
  for (std::size_t axis = 0; axis != rank; ++axis) {
    shape[axis] = sizes[axis];
    strides[axis] = steps[axis];
  }
  auto* const first = elements_of<typename View::element_type>(tensor, nowhere());
  return foreign_array<View>(first, shape, strides, nowhere()).view(key);
}

template <std::copy_constructible T>
T to_parameter(const c10::IValue& value, const stated_argument& stated, operator_memory& memory) {
  constexpr operand_type type = operand_type_of<T>();
  if constexpr (type.is_optional) {
    return value.isNone() ? T() : T(to_parameter<typename T::value_type>(value, stated, memory));
  } else if constexpr (type.kind == operand_kind::boolean) {
    return value.toBool();
  } else if constexpr (type.kind == operand_kind::integer) {
    return narrow<T>(value.toInt(), nowhere());
  } else if constexpr (type.kind == operand_kind::real) {
    return static_cast<T>(value.toDouble());
  } else if constexpr (mdspan_view<T>) {
    return view_tensor<T>(value.toTensor(), stated.has_batch, memory.hold(value.toTensor()));
  } else {
    const at::Tensor& tensor = value.toTensor();
    require_contiguous(tensor, nowhere());
    auto* const first = elements_of<operand_element_t<T>>(tensor, nowhere());
    return T(make_span(first, tensor.numel(), memory.hold(tensor)));
  }
}

template <std::copy_constructible T>
at::ScalarType dtype_of() {
  if constexpr (operand_type_of<T>().kind != operand_kind::tensor) {
    return at::ScalarType::Undefined;
  } else if constexpr (operand_type_of<T>().is_optional) {
    return dtype_of<typename T::value_type>();
  } else {
    return at::toScalarType(dlpack_type<operand_element_t<T>>);
  }
}

class operator_kernel final : public c10::OperatorKernel {
 public:
  operator_kernel(const operator_signature& signature, std::span<const operand_type> types)
      : signature_(signature), types_(types) {}

  template <class Stream, class... Parameters>
  void add(void (*function)(Stream, Parameters...)) {
    dtypes_.push_back({dtype_of<std::remove_cvref_t<Parameters>>()...});
    for (std::size_t i = 0; i < types_.size(); ++i) {
      const at::ScalarType dtype = dtypes_.back()[i];
      if (types_[i].is_writable && !at::isIntegralType(dtype, /*includeBool=*/true))
        writes_floats_ = true;
    }
    functions_.emplace_back(
        [function](stream_ref stream, const operator_call& call, operator_memory& memory) {
          call_with(function, stream, call, memory, std::index_sequence_for<Parameters...>{});
        });
  }

  [[nodiscard]] std::string schema() const {
    constexpr const char* names[] = {"", "Tensor", "SymInt", "float", "bool"};
    std::string text = c10::str(signature_.name, "(");
    for (std::size_t i = 0; i < signature_.inputs; ++i) {
      const stated_argument& stated = signature_.arguments[i];
      text +=
          c10::str(i > 0 ? ", " : "", names[static_cast<int>(types_[i].kind)],
                   types_[i].is_writable ? c10::str("(a", i, "!)") : "",
                   types_[i].is_optional ? "? " : " ", python_name(stated.name),
                   stated.default_value.empty() ? "" : "=", schema_literal(stated.default_value));
    }
    text += ") -> (";
    for (std::size_t i = signature_.inputs; i < signature_.count; ++i)
      text += i > signature_.inputs ? ", Tensor" : "Tensor";
    return text + ")";
  }

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet keys,
                  torch::jit::Stack* stack) const {
    operator_call call(op.operator_name().name, signature_, types_, *stack);
    if (writes_floats_) call.check_gradients();
    // torch.func unwraps its tensors below this key, and they then need no gradient.
    if (key == c10::DispatchKey::ADInplaceOrView)
      return op.redispatchBoxed(keys & c10::after_ADInplaceOrView_keyset, stack);
    const bool is_traced = key == c10::DispatchKey::Meta;
    const std::size_t chosen = call.choose(dtypes_);
    call.check_inputs(is_traced);
    call.allocate_results(dtypes_[chosen]);
    if (!is_traced) run(call, chosen);
    call.drop_inputs();
  }

  c10::DispatchKey key{};  // what this copy is registered for

 private:
  template <class Stream, class... Parameters, std::size_t... Position>
  static void call_with(void (*function)(Stream, Parameters...), stream_ref stream,
                        const operator_call& call, operator_memory& memory,
                        std::index_sequence<Position...> /*all*/) {
    const auto convert = [&]<class T>(std::type_identity<T> /*type*/, std::size_t i) {
      return call.blaming(i,
                          [&] { return to_parameter<T>(call.value(i), call.stated(i), memory); });
    };
    // The braces convert them in order, so that the first wrong argument is the one reported.
    std::tuple<stream_ref, std::remove_cvref_t<Parameters>...> arguments{
        stream, convert(std::type_identity<std::remove_cvref_t<Parameters>>{}, Position)...};
    std::apply(function, arguments);
  }

  void run(const operator_call& call, std::size_t chosen) const {
    // This lets autograd notice that a tensor which it has saved is overwritten.
    for (std::size_t i = 0; i < signature_.inputs; ++i) {
      if (types_[i].is_writable && call.value(i).isTensor())
        call.value(i).toTensor().unsafeGetTensorImpl()->bump_version();
    }
    const c10::cuda::CUDAGuard guard(call.first_tensor().device());
    const stream_ref stream = torch_stream(call.first_tensor());
    operator_memory memory(stream, call.first_tensor().get_device());
    functions_[chosen](stream, call, memory);
    memory.release_unless_used_elsewhere();
  }

  const operator_signature& signature_;
  std::span<const operand_type> types_;
  std::vector<std::vector<at::ScalarType>> dtypes_;
  std::vector<std::function<void(stream_ref, const operator_call&, operator_memory&)>> functions_;
  bool writes_floats_ = false;  // Otherwise, as for a mask or an argmax, no gradient can be lost.
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
