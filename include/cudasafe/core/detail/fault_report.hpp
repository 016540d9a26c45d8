// Puts a fault_record into words.
#pragma once

#include <cxxabi.h>

#include <cstdlib>
#include <cudasafe/core/detail/fault_record.hpp>
#include <cudasafe/core/detail/launched_kernels.hpp>
#include <cudasafe/core/error.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// Users do not write the inline namespace, which would come before every view in a kernel's name.
CUDASAFE_COLD inline void drop_version_namespaces(char* name) noexcept {
  constexpr const char* versioned = "cudasafe::v";
  for (char* found = name; (found = std::strstr(found, versioned)) != nullptr;) {
    found += std::strlen(versioned) - 1;
    const char* const rest = found + 1 + std::strspn(found + 1, "0123456789_");
    if (rest[0] == ':') std::memmove(found, rest + 2, std::strlen(rest + 2) + 1);
  }
}

CUDASAFE_COLD inline void add_kernel_name(message& text, const char* name) noexcept {
  char* plain = name[0] == '_' ? abi::__cxa_demangle(name, nullptr, nullptr, nullptr) : nullptr;
  if (plain != nullptr) drop_version_namespaces(plain);
  text.add(plain != nullptr ? plain : name);
  std::free(plain);
}

// A mangled name has each identifier after its length.
CUDASAFE_COLD inline bool is_named(const char* mangled, const char* function) noexcept {
  const int length = static_cast<int>(std::strcspn(function, "<"));
  char identifier[fault_record::text_bytes + 16];
  std::snprintf(identifier, sizeof identifier, "%d%.*s", length, length, function);
  return length > 0 &&
         (std::strcmp(mangled, function) == 0 || std::strstr(mangled, identifier) != nullptr);
}

// Adds the kernels that have had the record's grid and block, after `opening`. With `by_name`, only
// those that are the function which made the check. Returns whether there was any.
CUDASAFE_COLD inline bool add_kernels(message& text, const char* opening,
                                      const fault_record& record, const launched_kernels& kernels,
                                      bool by_name) noexcept {
  constexpr int most = 6;
  int count = 0;
  kernels.for_each([&](const launched_kernel& kernel) {
    if (!kernel.may_have_had(record.grid_size, record.block_size)) return;
    if (by_name && !is_named(kernel.name, record.texts[fault_record::function])) return;
    if (count < most) add_kernel_name(text.add(count == 0 ? opening : " or "), kernel.name);
    if (count++ == most) text.add(" or others");
  });
  return count > 0;
}

// "cudasafe: <rule> (<values>) in block (...), thread (...) of kernel <name> at <file>:<line>"
CUDASAFE_COLD inline message describe(const fault_record& record,
                                      const launched_kernels& kernels) noexcept {
  const auto text_of = [&](fault_record::text which) {
    return record.texts[which][0] != '\0' ? record.texts[which] : nullptr;
  };
  message text(record.texts[fault_record::rule],
               {{text_of(fault_record::first_name), record.first},
                {text_of(fault_record::second_name), record.second}},
               nowhere());
  const auto add_index = [&](const char* label, uint3 index) {
    char words[64];
    std::snprintf(words, sizeof words, "%s (%u, %u, %u)", label, index.x, index.y, index.z);
    text.add(words);
  };
  add_index(" in block", record.block);
  add_index(", thread", record.thread);
  const bool in_kernel = add_kernels(text, " of kernel ", record, kernels, true);
  if (const char* function = text_of(fault_record::function); function != nullptr && !in_kernel)
    text.add(", in ").add(function);
  if (const char* file = text_of(fault_record::file)) text.add(source_line{{}, file, record.line});
  if (!in_kernel)
    add_kernels(text, ". Launched with that grid and block: ", record, kernels, false);
  return text;
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
