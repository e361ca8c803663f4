#include <immintrin.h>

#define KERNELS avx2_kernels
#define NAME "AVX2"
#define TARGET __attribute__((target("avx2,bmi,bmi2,popcnt")))
#define AVX2
#include "kernels.h"

const kernels *vector_kernels(void) {
  int usable = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2");
  return usable ? &avx2_kernels : &portable_kernels;
}
