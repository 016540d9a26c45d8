// Makes a function over views a PyTorch operator.
#pragma once

#include <cudasafe/interop/detail/operator_kernel.hpp>

namespace cudasafe::inline CUDASAFE_ABI {

/// Defines an operator that calls the first of `functions` whose element types are the dtypes of
/// its tensors. Each takes a `stream_ref`, and then a view or a number for each name in
/// `Signature`.
///
/// A tensor's axes may be labeled in brackets, and equal labels must have equal sizes. A leading
/// `...` stands for any number of axes. The names after `->` are results, which are allocated in
/// their stated shapes. A writable view before it is declared as mutated.
///
/// A wrong argument raises a `RuntimeError` that names it. So does a tensor that needs a gradient,
/// unless `torch.library.register_autograd` has given the operator a backward, or it writes no
/// floats.
///
/// ```cpp
/// cs::define_operator<"axpy(a, x[...], y[...])">(library, axpy<float>, axpy<at::Half>,
///                                                axpy<at::BFloat16>);
/// ```
template <detail::signature_text Signature, std::copy_constructible First,
          std::copy_constructible... Others>
void define_operator(torch::Library& library, First first, Others... others) {
  if constexpr (detail::require_operator<Signature, decltype(+first), decltype(+others)...>()) {
    constexpr const detail::operator_signature& signature = detail::parsed_signature<Signature>;
    detail::operator_kernel kernel(signature, detail::operand_types<decltype(+first)>);
    kernel.add(+first);
    (kernel.add(+others), ...);
    const std::vector tags{at::Tag::pt2_compliant_tag};
    library.def(torch::schema(kernel.schema().c_str()), tags);
    // The first key covers every device, so that a tensor on the CPU gets our message too.
    for (const auto key : {c10::DispatchKey::CompositeExplicitAutograd, c10::DispatchKey::Meta,
                           c10::DispatchKey::ADInplaceOrView}) {
      auto boxed = std::make_unique<detail::operator_kernel>(kernel);
      boxed->key = key;
      library.impl(
          std::string(signature.name).c_str(),
          torch::dispatch(key, torch::CppFunction::makeFromBoxedFunctor(std::move(boxed))));
    }
  }
}

}  // namespace cudasafe::inline CUDASAFE_ABI
