// The library's version, and the names that keep two versions in one process apart.
#pragma once

/// The first part of the version.
#define CUDASAFE_VERSION_MAJOR 0
/// The second part of the version.
#define CUDASAFE_VERSION_MINOR 2
/// The third part of the version.
#define CUDASAFE_VERSION_PATCH 0

/// The version as one number, for `#if`: 10000 * major + 100 * minor + patch.
#define CUDASAFE_VERSION \
  (CUDASAFE_VERSION_MAJOR * 10000 + CUDASAFE_VERSION_MINOR * 100 + CUDASAFE_VERSION_PATCH)

// `prefix` followed by the version, as in v0_2_0. The extra levels expand the version's macros.
#define CUDASAFE_VERSIONED(prefix)                                              \
  CUDASAFE_JOIN_VERSION(prefix, CUDASAFE_VERSION_MAJOR, CUDASAFE_VERSION_MINOR, \
                        CUDASAFE_VERSION_PATCH)
#define CUDASAFE_JOIN_VERSION(prefix, major, minor, patch) \
  CUDASAFE_PASTE_VERSION(prefix, major, minor, patch)
#define CUDASAFE_PASTE_VERSION(prefix, major, minor, patch) prefix##major##_##minor##_##patch

// The inline namespace that holds the whole library, so that the linker never merges the
// functions or state of two versions.
#define CUDASAFE_ABI CUDASAFE_VERSIONED(v)
