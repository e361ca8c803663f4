#include <arm_neon.h>

#define KERNELS neon_kernels
#define NAME "NEON"
#define TARGET
#define NEON
#include "kernels.h"

const kernels *vector_kernels(void) { return &neon_kernels; }
