# Enforces docs/architecture.md: which folder a header goes in, and what it may include.
# Input: ROOT, the folder include/cudasafe.
cmake_minimum_required(VERSION 3.25)

# From the bottom up. Layers on one line may not include each other.
set(level 0)
foreach(line
    settings
    "detail/support;detail/ptx"
    core
    detail/driver
    detail/lifetime
    detail/hazards
    detail/sanitizer
    "runtime;detail/arguments"
    memory
    "layout;launch"
    "allocator;graph;heap;ipc;kernel;library;ordering;texture;tuning"
    tma
    wgmma
    interop
    cudasafe)
  foreach(layer IN LISTS line)
    set(level_of_${layer} ${level})
  endforeach()
  math(EXPR level "${level} + 1")
endforeach()

# These may bring in libcu++ or CUB. The rest are on a saxpy's path, and must compile fast.
set(may_use_cccl "^(layout|heap|kernel|texture|tma|wgmma|interop|cudasafe)$")
# These are low, but only CUDASAFE_SANITIZE or a higher module includes them.
set(opt_in "^detail/(hazards|sanitizer)$")

function(find_layer variable header)
  if(header MATCHES "^core/(config|version|detail/held_errors)\\.hpp$")
    set(${variable} settings PARENT_SCOPE)
  else()
    string(REGEX MATCH "^(detail/)?[a-z_0-9]+" layer "${header}")
    set(${variable} ${layer} PARENT_SCOPE)
  endif()
endfunction()

function(check_includes header layer text)
  string(REGEX MATCHALL "#include [<\"][^>\"]+" includes "${text}")
  foreach(line IN LISTS includes)
    set(heavy FALSE)
    if(line MATCHES "<cudasafe/(.+)")
      find_layer(other "${CMAKE_MATCH_1}")
      if(NOT other STREQUAL layer AND NOT level_of_${other} LESS level_of_${layer})
        message(SEND_ERROR "${header} includes a layer that is not below its own: ${line}>")
      endif()
      if(other MATCHES "${may_use_cccl}")
        set(heavy TRUE)
      endif()
    elseif(line MATCHES "<(cuda|cub|thrust)/")
      set(heavy TRUE)
    elseif(line MATCHES "<(mutex|atomic|memory|algorithm)$")
      if(NOT layer MATCHES "${opt_in}" AND (layer STREQUAL launch OR level_of_${layer} LESS_EQUAL level_of_memory))
        message(SEND_ERROR "${header} includes a header that is slow to compile: ${line}>")
      endif()
    elseif(line MATCHES "\"")
      message(SEND_ERROR "${header} must name its includes from <cudasafe/...>: ${line}\"")
    endif()
    if(heavy AND NOT layer MATCHES "${may_use_cccl}")
      message(SEND_ERROR "${header} brings in libcu++: ${line}>")
    endif()
  endforeach()
endfunction()

# Sets `variable` to whether `code` declares a name outside namespace detail. It relies on
# clang-format, which starts namespaces and their declarations in the first column.
function(declares_public_name variable code)
  string(REGEX REPLACE "[][;\\]" "" code "${code}")
  string(REGEX MATCHALL "\n[^ \n#][^\n]*" lines "${code}")
  set(open "")
  set(${variable} FALSE PARENT_SCOPE)
  foreach(line IN LISTS lines)
    if(line MATCHES "^\nnamespace (.*) {")
      list(APPEND open "${CMAKE_MATCH_1}")
    elseif(line MATCHES "^\n} +END_NAMESPACE")
      list(POP_BACK open)
    elseif(NOT open MATCHES "detail" AND NOT line MATCHES "^\n(template <|(struct|class) [a-z_0-9]+$)")
      set(${variable} TRUE PARENT_SCOPE)
    endif()
  endforeach()
endfunction()

file(GLOB_RECURSE headers RELATIVE "${ROOT}" "${ROOT}/*.hpp")
if(NOT headers)
  message(FATAL_ERROR "no headers under ${ROOT}")
endif()
foreach(header IN LISTS headers)
  find_layer(layer "${header}")
  if(NOT DEFINED level_of_${layer})
    message(SEND_ERROR "${header} is in no layer; add ${layer} here and to docs/architecture.md")
    continue()
  endif()
  file(READ "${ROOT}/${header}" text)
  string(REPLACE "// namespace" "END_NAMESPACE" code "${text}")
  string(REGEX REPLACE "//[^\n]*" "" code "${code}")
  check_includes("${header}" "${layer}" "${code}")

  declares_public_name(public "${code}")
  if(header MATCHES "(^|/)detail/")
    if(public)
      message(SEND_ERROR "${header} is in a detail folder, but declares a public name")
    endif()
  elseif(NOT public AND code MATCHES "\nnamespace ")
    message(SEND_ERROR "${header} declares no public name; move it to a detail folder")
  endif()

  if(code MATCHES "registry_lock|[.>]tracking" AND NOT layer STREQUAL detail/lifetime)
    message(SEND_ERROR "${header} uses ${CMAKE_MATCH_0}, which is private to detail/lifetime")
  endif()
  if(code MATCHES "[^a-z_]asm[ (]" AND NOT layer STREQUAL detail/ptx)
    message(SEND_ERROR "${header} has inline assembly, which belongs in detail/ptx")
  endif()
endforeach()
