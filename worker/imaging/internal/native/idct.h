// The inverse DCT, to 8, 4, 2 or 1 samples a side. A reduced block holds the
// exact averages of the full one. Every instruction set does the same IEEE
// operations in the same order, so all give the same bytes.

typedef float four __attribute__((vector_size(16)));
typedef float eight __attribute__((vector_size(32)));
typedef union {
  eight all;
  four half[2];
} lanes;

#if defined(AVX2)

INLINE void widen(lanes *out, const int16_t *in) {
  out->all = _mm256_cvtepi32_ps(_mm256_cvtepi16_epi32(_mm_loadu_si128((const __m128i *)in)));
}

// transpose_halves transposes both 4x4 halves of four rows.
INLINE void transpose_halves(lanes *v) {
  __m256 a = _mm256_unpacklo_ps(v[0].all, v[1].all), b = _mm256_unpackhi_ps(v[0].all, v[1].all);
  __m256 c = _mm256_unpacklo_ps(v[2].all, v[3].all), d = _mm256_unpackhi_ps(v[2].all, v[3].all);
  v[0].all = _mm256_shuffle_ps(a, c, 0x44), v[1].all = _mm256_shuffle_ps(a, c, 0xee);
  v[2].all = _mm256_shuffle_ps(b, d, 0x44), v[3].all = _mm256_shuffle_ps(b, d, 0xee);
}

INLINE void swap_halves(lanes *a, lanes *b) {
  __m256 low = _mm256_permute2f128_ps(a->all, b->all, 0x20);
  b->all = _mm256_permute2f128_ps(a->all, b->all, 0x31);
  a->all = low;
}

INLINE __m256i whole8(const lanes *v) { return _mm256_cvttps_epi32(_mm256_min_ps(v->all, _mm256_set1_ps(255))); }

// narrow8 writes four rows of eight samples, and narrow4 four rows of four.
INLINE void narrow8(uint8_t *out, const lanes *v) {
  __m256i p = _mm256_packus_epi16(_mm256_packs_epi32(whole8(v), whole8(v + 1)), _mm256_packs_epi32(whole8(v + 2), whole8(v + 3)));
  _mm256_storeu_si256((__m256i *)out, _mm256_permutevar8x32_epi32(p, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)));
}

INLINE __m128i whole4(four v) { return _mm_cvttps_epi32(_mm_min_ps(v, _mm_set1_ps(255))); }

INLINE void narrow4(uint8_t *out, const four *v) {
  __m128i p = _mm_packus_epi16(_mm_packs_epi32(whole4(v[0]), whole4(v[1])), _mm_packs_epi32(whole4(v[2]), whole4(v[3])));
  _mm_storeu_si128((__m128i *)out, p);
}

#define HALF(v, i) ((four)_mm256_extractf128_ps((v).all, i))

#else

#define HALF(v, i) ((v).half[i])

INLINE void swap_halves(lanes *a, lanes *b) {
  four high = a->half[1];
  a->half[1] = b->half[0];
  b->half[0] = high;
}

#if defined(NEON)

INLINE void widen(lanes *out, const int16_t *in) {
  for (int i = 0; i < 2; i++) out->half[i] = (four)vcvtq_f32_s32(vmovl_s16(vld1_s16(in + 4 * i)));
}

INLINE void transpose_halves(lanes *v) {
  for (int i = 0; i < 2; i++) {
    float32x4x2_t a = vzipq_f32(v[0].half[i], v[2].half[i]), b = vzipq_f32(v[1].half[i], v[3].half[i]);
    float32x4x2_t c = vzipq_f32(a.val[0], b.val[0]), d = vzipq_f32(a.val[1], b.val[1]);
    v[0].half[i] = c.val[0], v[1].half[i] = c.val[1], v[2].half[i] = d.val[0], v[3].half[i] = d.val[1];
  }
}

INLINE void narrow_pair(uint8_t *out, four a, four b) {
  vst1_u8(out, vqmovn_u16(vcombine_u16(vqmovn_u32(vcvtq_u32_f32(a)), vqmovn_u32(vcvtq_u32_f32(b)))));
}

#else

INLINE void widen(lanes *out, const int16_t *in) {
  for (int i = 0; i < 2; i++, in += 4) out->half[i] = (four){in[0], in[1], in[2], in[3]};
}

INLINE void transpose_halves(lanes *v) {
  for (int i = 0; i < 2; i++) {
    const four a = v[0].half[i], b = v[1].half[i], c = v[2].half[i], d = v[3].half[i];
    for (int j = 0; j < 4; j++) v[j].half[i] = (four){a[j], b[j], c[j], d[j]};
  }
}

INLINE void narrow_pair(uint8_t *out, four a, four b) {
  for (int i = 0; i < 4; i++) out[i] = clamp_float(a[i]), out[4 + i] = clamp_float(b[i]);
}

#endif

INLINE void narrow8(uint8_t *out, const lanes *v) {
  for (int i = 0; i < 4; i++) narrow_pair(out + 8 * i, v[i].half[0], v[i].half[1]);
}

INLINE void narrow4(uint8_t *out, const four *v) {
  narrow_pair(out, v[0], v[1]);
  narrow_pair(out + 8, v[2], v[3]);
}

#endif

// scale_quant folds into the quantiser the factor of each frequency u that the
// transforms below leave out: cos(u pi/16)/2, or 1/sqrt(8) for the first. For
// two samples a side, it folds in all that is left but the sign.
FUNC void scale_quant(lanes *out, const component *c) {
  static const float common[8] = {0.35355339f, 0.49039264f, 0.46193977f, 0.41573481f, 0.35355339f, 0.27778512f, 0.19134172f, 0.09754516f};
  static const float halves[8] = {0.35355339f, 0.32036443f, 0, -0.11249703f, 0, 0.07516811f, 0, -0.06372445f};
  const float *factor = c->side == 2 ? halves : common;
  for (int k = 0; k < 64; k++) out[place[k] / 8].all[place[k] % 8] = c->quant[k] * factor[place[k] / 8] * factor[place[k] % 8];
  out->all[0] = 0; // the DC comes apart, and its place in a block may hold anything
}

// transform8 is the 8-point inverse DCT of Arai, Agui and Nakajima, in each lane.
INLINE void transform8(lanes *v) {
  const eight sum04 = v[0].all + v[4].all, diff04 = v[0].all - v[4].all, sum26 = v[2].all + v[6].all;
  const eight turn26 = (v[2].all - v[6].all) * 1.41421356f - sum26;
  const eight even[4] = {sum04 + sum26, diff04 + turn26, diff04 - turn26, sum04 - sum26};
  const eight sum17 = v[1].all + v[7].all, diff17 = v[1].all - v[7].all;
  const eight sum53 = v[5].all + v[3].all, diff53 = v[5].all - v[3].all, shared = (diff53 + diff17) * 1.84775907f;
  eight odd[4];
  odd[0] = sum17 + sum53;
  odd[1] = shared - diff53 * 2.61312593f - odd[0];
  odd[2] = (sum17 - sum53) * 1.41421356f - odd[1];
  odd[3] = shared - diff17 * 1.08239220f - odd[2];
  for (int i = 0; i < 4; i++) v[i].all = even[i] + odd[i], v[7 - i].all = even[i] - odd[i];
}

// TRANSFORM4 gives the averages of pairs: frequency 8-u folds onto u.
#define TRANSFORM4(type, o0, o1, o2, o3, c0, c1, c2, c3, c5, c6, c7)                                        \
  do {                                                                                                      \
    const type f0 = (c0), f1 = (c1) - (c7), f2 = ((c2) - (c6)) * 0.70710678f, f3 = (c3) - (c5);             \
    const type outer = f1 * 0.92387953f + f3 * 0.38268343f, inner = f1 * 0.38268343f - f3 * 0.92387953f;    \
    (o0) = f0 + f2 + outer, (o1) = f0 - f2 + inner, (o2) = f0 - f2 - inner, (o3) = f0 + f2 - outer;         \
  } while (0)

// write_block decodes the block at a column and row of a component. v holds
// the AC coefficients, and is used up.
INLINE void write_block(const component *c, const lanes *quant, int dc, lanes *v, int col, int row) {
  const ptrdiff_t stride = c->out.stride;
  const int side = c->side;
  uint8_t *out = c->out.pix + (row * stride + col) * side, samples[64];
  const float level = dc * c->quant[0] * 0.125f + 128.5f; // the half rounds
  if (side == 1) {
    *out = clamp_float(level);
    return;
  }
  for (int i = 0; i < 8; i++) v[i].all *= quant[i].all;
  if (side == 8) {
    transform8(v);
    transpose_halves(v);
    transpose_halves(v + 4);
    for (int i = 0; i < 4; i++) swap_halves(&v[i], &v[i + 4]);
    v[0].all += level;
    transform8(v);
    narrow8(samples, v);
    narrow8(samples + 32, v + 4);
    for (int y = 0; y < 8; y++) memcpy(out + y * stride, samples + 8 * y, 8);
  } else if (side == 4) {
    four rows[4];
    TRANSFORM4(eight, v[0].all, v[1].all, v[2].all, v[3].all, v[0].all, v[1].all, v[2].all, v[3].all, v[5].all, v[6].all, v[7].all);
    transpose_halves(v);
    TRANSFORM4(four, rows[0], rows[1], rows[2], rows[3], HALF(v[0], 0) + level, HALF(v[1], 0), HALF(v[2], 0), HALF(v[3], 0),
               HALF(v[1], 1), HALF(v[2], 1), HALF(v[3], 1));
    narrow4(samples, rows);
    for (int y = 0; y < 4; y++) memcpy(out + y * stride, samples + 4 * y, 4);
  } else {
    const eight odd = (v[1].all + v[3].all) + (v[5].all + v[7].all);
    v[1].all = v[3].all = v[0].all - odd;
    v[0].all = v[2].all = v[0].all + odd;
    transpose_halves(v);
    const four slope = (HALF(v[1], 0) + HALF(v[3], 0)) + (HALF(v[1], 1) + HALF(v[3], 1));
    const four all = HALF(v[0], 0) + level + slope * (four){1, 1, -1, -1}, rows[4] = {all, all, all, all};
    narrow4(samples, rows);
    for (int y = 0; y < 2; y++) memcpy(out + y * stride, samples + 2 * y, 2);
  }
}

// transform is the work on one component's blocks.
typedef struct {
  lanes quant[8];
  lanes power[8]; // the sum of each coefficient's square, over the blocks that are probed
  int probed;
} transform;

FUNC void begin_transform(transform *t, const component *c) {
  memset(t, 0, sizeof *t);
  scale_quant(t->quant, c);
}

// take_block probes a block and writes it, each if it is wanted.
FUNC __attribute__((noinline)) void take_block(const component *c, transform *t, int dc, const int16_t *block, int col, int row) {
  lanes v[8];
  for (int i = 0; i < 8; i++) widen(&v[i], block + 8 * i);
  if (row < c->probe_rows) {
    t->probed++;
    for (int i = 0; i < 8; i++) t->power[i].all += v[i].all * v[i].all;
  }
  if (col >= c->left && col < c->right && row >= c->top && row < c->bottom) write_block(c, t->quant, dc, v, col, row);
}

FUNC void end_transform(const transform *t, component *c) {
  for (int k = 1; k < 64 && t->probed; k++) c->power[place[k]] = t->power[place[k] / 8].all[place[k] % 8] / t->probed * c->quant[k] * c->quant[k];
}
