// Encodes the one scan of a baseline JPEG file. As in idct.h, every instruction set does
// the same IEEE operations in the same order.

#if defined(AVX2)

INLINE void widen_samples(lanes *out, const uint8_t *in) {
  out->all = _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)in)));
}

// round_rows writes two rows as whole numbers. Halves go to the even one.
INLINE void round_rows(int16_t *out, const lanes *v) {
  const __m256i both = _mm256_packs_epi32(_mm256_cvtps_epi32(v[0].all), _mm256_cvtps_epi32(v[1].all));
  _mm256_storeu_si256((__m256i *)out, _mm256_permute4x64_epi64(both, 0xd8));
}

// nonzero_bits has a bit in zigzag order for each coefficient that is not 0.
INLINE uint64_t nonzero_bits(const int16_t *block, const uint8_t (*from_quarter)[64]) {
  __m256i zigzag[2] = {{0}};
#pragma GCC unroll 4
  for (int quarter = 0; quarter < 4; quarter++) {
    const __m256i words = _mm256_loadu_si256((const __m256i *)block + quarter);
    const __m256i bytes = _mm256_permute4x64_epi64(_mm256_packs_epi16(words, words), 0x88);
    for (int i = 0; i < 2; i++) zigzag[i] |= _mm256_shuffle_epi8(bytes, _mm256_loadu_si256((const __m256i *)from_quarter[quarter] + i));
  }
  const uint32_t low = _mm256_movemask_epi8(_mm256_cmpeq_epi8(zigzag[0], _mm256_setzero_si256()));
  const uint32_t high = _mm256_movemask_epi8(_mm256_cmpeq_epi8(zigzag[1], _mm256_setzero_si256()));
  return ~((uint64_t)high << 32 | low);
}

#elif defined(NEON)

INLINE void widen_samples(lanes *out, const uint8_t *in) {
  const uint16x8_t words = vmovl_u8(vld1_u8(in));
  out->half[0] = (four)vcvtq_f32_u32(vmovl_u16(vget_low_u16(words)));
  out->half[1] = (four)vcvtq_f32_u32(vmovl_high_u16(words));
}

INLINE void round_rows(int16_t *out, const lanes *v) {
  for (int i = 0; i < 4; i++) vst1_s16(out + 4 * i, vmovn_s32(vcvtnq_s32_f32(v[i / 2].half[i % 2])));
}

INLINE uint64_t nonzero_bits(const int16_t *block, const uint8_t (*from_quarter)[64]) {
  (void)from_quarter; // one lookup reaches all four
  const uint8x16_t bit = vreinterpretq_u8_u64(vdupq_n_u64(0x8040201008040201));
  uint8x16x4_t bytes;
  uint8x16_t marks[4];
  for (int i = 0; i < 4; i++) bytes.val[i] = vreinterpretq_u8_s8(vcombine_s8(vqmovn_s16(vld1q_s16(block + 16 * i)), vqmovn_s16(vld1q_s16(block + 16 * i + 8))));
  for (int i = 0; i < 4; i++) {
    const uint8x16_t zigzag = vqtbl4q_u8(bytes, vld1q_u8(place + 16 * i));
    marks[i] = vandq_u8(vtstq_u8(zigzag, zigzag), bit);
  }
  const uint8x16_t sums = vpaddq_u8(vpaddq_u8(marks[0], marks[1]), vpaddq_u8(marks[2], marks[3]));
  return vgetq_lane_u64(vreinterpretq_u64_u8(vpaddq_u8(sums, sums)), 0);
}

#else

INLINE void widen_samples(lanes *out, const uint8_t *in) {
  for (int i = 0; i < 2; i++, in += 4) out->half[i] = (four){in[0], in[1], in[2], in[3]};
}

INLINE void round_rows(int16_t *out, const lanes *v) {
  const float no_fraction = 3 << 22; // what a sum with it has
  for (int i = 0; i < 16; i++) {
    const float shifted = v[i / 8].all[i % 8] + no_fraction;
    out[i] = shifted - no_fraction;
  }
}

INLINE uint64_t nonzero_bits(const int16_t *block, const uint8_t (*from_quarter)[64]) {
  (void)from_quarter;
  uint64_t bits = 0;
  for (int k = 0; k < 64; k++) bits |= (uint64_t)(block[place[k]] != 0) << k;
  return bits;
}

#endif

// forward8 is the 8-point DCT of Arai, Agui and Nakajima, in each lane.
INLINE void forward8(lanes *v) {
  eight sum[4], diff[4];
  for (int i = 0; i < 4; i++) sum[i] = v[i].all + v[7 - i].all, diff[i] = v[i].all - v[7 - i].all;
  const eight outer = sum[0] + sum[3], inner = sum[1] + sum[2], slope = sum[0] - sum[3];
  const eight turned = (sum[1] - sum[2] + slope) * 0.70710678f;
  v[0].all = outer + inner, v[4].all = outer - inner;
  v[2].all = slope + turned, v[6].all = slope - turned;
  const eight low = diff[3] + diff[2], middle = (diff[2] + diff[1]) * 0.70710678f, high = diff[1] + diff[0];
  const eight shared = (low - high) * 0.38268343f, near = low * 0.54119610f + shared, far = high * 1.30656296f + shared;
  const eight above = diff[0] + middle, below = diff[0] - middle;
  v[1].all = above + far, v[7].all = above - far;
  v[5].all = below + near, v[3].all = below - near;
}

// quantize makes a block, transposed, from 8 by 8 samples.
INLINE void quantize(int16_t *block, const uint8_t *samples, ptrdiff_t stride, const lanes *scale) {
  lanes v[8];
  for (int i = 0; i < 8; i++) widen_samples(&v[i], samples + i * stride);
  forward8(v);
  v[0].all -= 8 * 128;
  transpose_halves(v);
  transpose_halves(v + 4);
  for (int i = 0; i < 4; i++) swap_halves(&v[i], &v[i + 4]);
  forward8(v);
  for (int i = 0; i < 8; i++) v[i].all *= scale[i].all;
  for (int i = 0; i < 8; i += 2) round_rows(block + 8 * i, v + i);
}

// sink gathers bits, which are stuffed later.
typedef struct {
  uint8_t *next;
  uint64_t bits; // at its low end
  unsigned count;
} sink;

// spill leaves under 8 bits of 1 to 64. It stores 8 bytes.
INLINE void spill(sink *s) {
  const uint64_t word = big_endian(s->bits << (-s->count & 63));
  memcpy(s->next, &word, 8);
  s->next += s->count >> 3;
  s->count &= 7;
}

// put_value adds 27 bits at most. symbols are those for the run before the value.
INLINE void put_value(sink *s, const encoding *e, const symbol_code *symbols, int value) {
  const value_code *v = &e->values[value + LARGEST_VALUE];
  const symbol_code *c = &symbols[v->size];
  s->bits = s->bits << c->length | (c->bits | v->bits);
  s->count += c->length;
}

INLINE void put_block(sink *s, const encoding *e, const symbol_code *ac, const int16_t *block, uint64_t nonzero) {
  size_t next = 1; // in zigzag order
  for (nonzero &= ~1ull; nonzero; spill(s)) {
#pragma GCC unroll 2
    for (int i = 0; i < 2 && nonzero; i++, nonzero &= nonzero - 1) {
      const size_t k = __builtin_ctzll(nonzero);
      size_t run = k - next;
      for (; UNLIKELY(run > 15); run -= 16) {
        put_value(s, e, ac + 0xf0, 0);
        spill(s);
      }
      put_value(s, e, ac + 16 * run, block[place[k]]);
      next = k + 1;
    }
  }
  if (next < 64) put_value(s, e, ac, 0); // the next spill takes it
}

// pad_blocks repeats a plane's last column and row up to whole blocks.
FUNC void pad_blocks(const plane *p) {
  for (int y = 0; y < p->h && p->w & 7; y++) memset(p->pix + y * p->stride + p->w, p->pix[y * p->stride + p->w - 1], -p->w & 7);
  for (int y = p->h; y & 7; y++) memcpy(p->pix + y * p->stride, p->pix + (y - 1) * p->stride, (p->w + 7) & ~7);
}

// stuff appends bytes, with a 0 after each 255. It returns NULL if they may not fit.
FUNC uint8_t *stuff(uint8_t *out, const uint8_t *out_end, const uint8_t *from, const uint8_t *end) {
  if (out_end - out < 2 * (end - from)) return NULL;
  while (from < end) {
    const uint8_t *mark = memchr(from, 255, end - from), *next = mark ? mark + 1 : end;
    memcpy(out, from, next - from);
    out += next - from;
    from = next;
    if (mark) *out++ = 0;
  }
  return out;
}

enum { BATCH = 4096, LARGEST_UNIT = 6 * 64 * 27 / 8 + 16 }; // in bytes

FUNC uint8_t *encode_scan(const encoding *e, const plane *planes, int count, uint8_t *out, const uint8_t *out_end) {
  // What forward8 leaves out for frequency u: 1/(4 cos(u pi/16)), or 1/sqrt(8) for the first.
  static const float factor[8] = {0.35355339f, 0.25489779f, 0.27059805f, 0.30067244f, 0.35355339f, 0.44998811f, 0.65328148f, 1.28145772f};
  lanes scale[2][8];
  uint8_t from_quarter[4][64], batch[BATCH + LARGEST_UNIT];
  for (int k = 0; k < 64; k++) {
    const int across = place[k] / 8, down = place[k] % 8;
    for (int i = 0; i < 2; i++) scale[i][across].all[down] = factor[across] * factor[down] / e->quant[i][8 * down + across];
    for (int quarter = 0; quarter < 4; quarter++) from_quarter[quarter][k] = place[k] / 16 == quarter ? place[k] % 16 : 128;
  }
  for (int i = 0; i < count; i++) pad_blocks(&planes[i]);

  const int side = count == 1 ? 8 : 16, luma_blocks = count == 1 ? 1 : 4, blocks = luma_blocks + count - 1;
  sink s = {.next = batch};
  int dc[3] = {0};
  for (int top = 0; top < planes->h; top += side)
    for (int left = 0; left < planes->w; left += side) {
      int16_t unit[6][64];
      uint64_t nonzero[6];
      for (int n = 0; n < blocks; n++) {
        const int chroma = n >= luma_blocks, x = chroma ? left / 2 : left + n % 2 * 8, y = chroma ? top / 2 : top + n / 2 * 8;
        const plane *p = &planes[chroma ? n - 3 : 0];
        if (x < p->w && y < p->h) {
          quantize(unit[n], p->pix + y * p->stride + x, p->stride, scale[chroma]);
          nonzero[n] = nonzero_bits(unit[n], from_quarter);
        } else { // it only fills the unit up
          unit[n][0] = unit[n - 1][0];
          nonzero[n] = 0;
        }
      }
      for (int n = 0; n < blocks; n++) {
        const int chroma = n >= luma_blocks, i = chroma ? n - 3 : 0;
        put_value(&s, e, e->dc[chroma], unit[n][0] - dc[i]);
        spill(&s);
        dc[i] = unit[n][0];
        put_block(&s, e, e->ac[chroma], unit[n], nonzero[n]);
      }
      if (s.next - batch < BATCH) continue;
      out = stuff(out, out_end, batch, s.next);
      if (!out) return NULL;
      s.next = batch;
    }
  const unsigned padding = -s.count & 7; // ones
  s.bits = ((s.bits + 1) << padding) - 1;
  s.count += padding;
  spill(&s);
  return stuff(out, out_end, batch, s.next);
}
