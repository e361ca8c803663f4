#define KERNELS portable_kernels
#define NAME "no SIMD"
#define TARGET
#include "kernels.h"
