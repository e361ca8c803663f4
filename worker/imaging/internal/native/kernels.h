// Compiles the inner loops for one instruction set. The including file defines
// KERNELS, NAME and TARGET, and AVX2 or NEON.
#include <string.h>

#include "native.h"

#ifdef __clang__
#pragma STDC FP_CONTRACT OFF // GCC takes this from -std=c11
#endif

#define FUNC static TARGET
#define INLINE static inline __attribute__((always_inline)) TARGET
#define UNLIKELY(x) __builtin_expect(!!(x), 0)

INLINE int min_int(int a, int b) { return a < b ? a : b; }
INLINE uint8_t clamp_byte(int v) { return v < 0 ? 0 : v > 255 ? 255 : v; }
INLINE uint8_t clamp_float(float v) { return clamp_byte(v < 255 ? (v > 0 ? v : 0) : 255); }

// big_endian converts a word to or from the order of a JPEG file's bits.
INLINE uint64_t big_endian(uint64_t word) { return __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? __builtin_bswap64(word) : word; }

#include "mix.h"
#include "resample.h"

#include "huffman.h"
#include "idct.h"

#include "pairs.h"

#include "baseline.h"
#include "encode.h"
#include "scans.h"

#include "unfilter.h"

const kernels KERNELS = {NAME, run_resample, run_mix, decode_scans, unfilter_rows, encode_scan};
