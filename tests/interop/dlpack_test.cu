// Importing and exporting DLPack tensors.
#include <cuda_bf16.h>

#include <complex>
#include <cudasafe/graph.hpp>
#include <cudasafe/interop/dlpack.hpp>
#include <cudasafe/layout.hpp>

#include "support/gpu.hpp"

namespace {

using matrix = cs::dlpack_array<int, cs::dims<2>>;

// Stands in for another framework. Its 2 by 3 tensor starts 4 elements into the allocation.
struct producer {
  producer() {
    DLTensor& tensor = managed.dl_tensor;
    cs::check(cudaMalloc(&tensor.data, 40));
    cs::check(
        cudaMemcpy(static_cast<char*>(tensor.data) + 16, values.data(), 24, cudaMemcpyDefault));
    cs::check(cudaDeviceSynchronize());
    tensor = {
        tensor.data, {kDLCUDA, cs::device::current().id()}, 2, {kDLInt, 32, 1}, shape, strides, 16};
    managed.version = {1, 0};
    managed.manager_ctx = &deletions;
    managed.deleter = [](DLManagedTensorVersioned* self) {
      ++*static_cast<int*>(self->manager_ctx);
    };
  }
  producer(const producer&) = delete;
  producer& operator=(const producer&) = delete;
  ~producer() { (void)cudaFree(managed.dl_tensor.data); }

  std::vector<int> values = random_vector<int>(6);
  std::int64_t shape[2] = {2, 3};
  std::int64_t strides[2] = {3, 1};
  int deletions = 0;
  // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): the constructor sets the device
  DLManagedTensorVersioned managed{};
};

}  // namespace

static_assert(cs::detail::complex_of_floats<std::complex<double>> &&
              !cs::detail::complex_of_floats<std::complex<int>> &&
              !cs::detail::complex_of_floats<std::complex<long double>>);

TEST_CASE("an import reads the producer's memory, in any layout that matches its strides") {
  const cs::stream stream;
  producer other;
  const std::vector<int>& v = other.values;
  DLTensor& tensor = other.managed.dl_tensor;
  CHECK(cs::to_host(stream, cs::borrow<const int, cs::extents<2, 3>>(tensor)) == v);
  tensor.strides = nullptr;
  CHECK(cs::to_host(stream, cs::borrow<int, cs::dims<2>>(tensor)) == v);

  tensor.strides = other.strides;
  other.shape[1] = 2;
  CHECK(cs::to_host(stream, cs::borrow<int, cs::dims<2>, cs::pitched>(tensor)) ==
        std::vector{v[0], v[1], v[3], v[4]});
  other.shape[0] = 1;
  other.strides[0] = -99;
  CHECK(cs::to_host(stream, cs::borrow<int, cs::dims<2>>(tensor)) == std::vector{v[0], v[1]});
  other.shape[0] = 0;
  CHECK(matrix(&other.managed).size() == 0);
  CHECK(other.deletions == 1);
}

TEST_CASE("an unsuitable tensor is refused, and its deleter is called once" * UNSANITIZED) {
  producer other;
  DLTensor& tensor = other.managed.dl_tensor;
  const DLManagedTensorVersioned good = other.managed;
  const auto refused = [&](const char* why) {
    CHECK_REFUSED(why, matrix(&other.managed));
    CHECK(std::exchange(other.deletions, 0) == 1);
    other.managed = good;
  };
  tensor.dtype = {kDLFloat, 64, 1};
  refused("dtype float64, needed int32");
  tensor.dtype.lanes = 4;
  refused("dtype int32x4");
  tensor.ndim = 1;
  refused("rank 1, needed 2");
  tensor.device = {kDLCPU, 0};
  refused("not on a CUDA device; move it there (device cpu)");
  tensor.device.device_id += 1;
  refused("not on the device that it names");
  tensor.data = other.values.data();
  tensor.byte_offset = 0;
  refused("not device memory");
  tensor.byte_offset = 2;
  refused("misaligned");
  other.managed.flags = DLPACK_FLAG_BITMASK_READ_ONLY;
  refused("read-only");
  other.managed.version.major = 2;
  refused("major version");
  other.strides[1] = 2;
  refused("axis 1, stride 2, stride needed 1");
  other.strides[1] = -1;
  refused("must not be negative");
  other.strides[1] = 1;
  CHECK_REFUSED("static", cs::borrow<int, cs::extents<3, 2>>(tensor));
  CHECK_REFUSED("null", matrix(static_cast<DLManagedTensor*>(nullptr)));
}

TEST_CASE("an imported tensor lives as long as queued work or a graph needs it" * UNSANITIZED) {
  const cs::stream stream;
  producer other;
  cs::device_buffer<int> out(stream, 6, -1);
  stream.synchronize();
  const auto read = [&](cs::stream_ref on) {
    const matrix in(&other.managed);
    cs::launch(on, one_thread, copy_over<>, in.view().flat(), out);
  };
  stall held(stream);
  read(stream);
  CHECK(other.deletions == 0);
  held.release();
  CHECK(cs::to_host(stream, out) == other.values);
  CHECK(other.deletions == 1);
  {
    const cs::graph graph = cs::capture(stream, [&](cs::recorder& rec) { read(rec); });
    stream.synchronize();
    CHECK(other.deletions == 1);
  }
  stream.synchronize();
  CHECK(other.deletions == 2);
}

TEST_CASE("an export describes the memory, and keeps it alive until its deleter is called") {
  const cs::stream stream;
  cs::trim_device_pool(cs::device::current());
  const cs::index64 before = bytes_in_use();
  DLManagedTensorVersioned* shared = nullptr;
  {
    const cs::device_mdarray<__nv_bfloat16, cs::dims<2>, cs::pitched> array(stream, {3, 5}, 2.0f);
    shared = cs::to_dlpack(stream, array);
    CHECK(shared->dl_tensor.data == static_cast<const void*>(cs::unsafe::raw_pointer(array)));
  }
  cs::trim_device_pool(cs::device::current());
  CHECK(bytes_in_use() > before);
  const DLTensor& tensor = shared->dl_tensor;
  CHECK(shared->flags == DLPACK_FLAG_BITMASK_READ_ONLY);
  CHECK(tensor.device.device_type == kDLCUDA);
  CHECK((tensor.dtype.code == kDLBfloat && tensor.dtype.bits == 16 && tensor.dtype.lanes == 1));
  REQUIRE(tensor.ndim == 2);
  CHECK(std::vector(tensor.shape, tensor.shape + 2) == std::vector<std::int64_t>{3, 5});
  CHECK(std::vector(tensor.strides, tensor.strides + 2) == std::vector<std::int64_t>{64, 1});
  shared->deleter(shared);
  cs::trim_device_pool(cs::device::current());
  CHECK(bytes_in_use() == before);
}

TEST_CASE("buffers can be exported and imported through the unversioned DLManagedTensor") {
  const cs::stream stream;
  const std::vector<double> values = random_vector<double>(100);
  const cs::dlpack_array<double, cs::dims<1>> back(
      cs::to_dlpack<DLManagedTensor>(stream, cs::to_device(stream, values)));
  CHECK(same_bytes(cs::to_host(stream, back), values));

  cs::pinned_buffer<int> pinned(4);
  DLManagedTensorVersioned* shared = cs::to_dlpack(stream, pinned);
  CHECK(shared->dl_tensor.device.device_type == kDLCUDAHost);
  CHECK(shared->flags == 0);
  shared->deleter(shared);
}
