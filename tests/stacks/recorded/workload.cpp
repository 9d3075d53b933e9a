// A small program with the function names of real kernels, for profilers to record.
#include <cstdio>
#include <cstdlib>
#include <vector>

#define KERNEL __attribute__((noinline))

extern "C" KERNEL void xnn_f32_gemm_minmax_ukernel_1x4__scalar(std::vector<float>& x) {
  for (size_t i = 1; i < x.size(); ++i) x[i] = x[i - 1] * 0.5F + x[i] * 0.25F + 1;
}

namespace torch::executor::native {
template <typename T>
KERNEL void mul_out(std::vector<T>& x) {
  for (size_t i = 1; i < x.size(); ++i) x[i] = x[i - 1] * 0.5F + 1;
}
}  // namespace torch::executor::native

int main(int /*argc*/, char** argv) {
  std::vector<float> x(4096, 1);
  for (int round = std::atoi(argv[1]); round > 0; --round) {
    xnn_f32_gemm_minmax_ukernel_1x4__scalar(x);
    torch::executor::native::mul_out(x);
  }
  std::printf("%f\n", x.back());
}
