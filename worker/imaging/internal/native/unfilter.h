// From PNG's filtered rows to planes.

enum { FILTER_NONE, FILTER_SUB, FILTER_UP, FILTER_AVERAGE, FILTER_PAETH };

INLINE int distance_of(int v) { return v < 0 ? -v : v; }

// unfilter_bytes undoes a filter that looks at the pixel to the left.
INLINE void unfilter_bytes(int filter, uint8_t *restrict row, const uint8_t *restrict in, const uint8_t *restrict above, size_t n, int size) {
  int left[8] = {0}, corner[8] = {0};
  for (size_t x = 0; x < n; x += size)
    for (int i = 0; i < size; i++) {
      const int a = left[i], b = above[x + i], c = corner[i];
      const int off_a = distance_of(b - c), off_b = distance_of(a - c), off_c = distance_of(a + b - 2 * c);
      const int other = off_b <= off_c ? b : c, paeth = off_a <= min_int(off_b, off_c) ? a : other;
      left[i] = row[x + i] = in[x + i] + (filter == FILTER_SUB ? a : filter == FILTER_AVERAGE ? (a + b) >> 1 : paeth);
      corner[i] = b;
    }
}

#if defined(AVX2) || defined(NEON)

// pixel holds up to four samples in 16 bits each.
#if defined(AVX2)
typedef int16_t pixel __attribute__((vector_size(16)));
INLINE pixel spread_pixel(uint32_t v) { return (pixel)_mm_cvtepu8_epi16(_mm_cvtsi32_si128(v)); }
INLINE uint32_t pack_pixel(pixel p) { return _mm_cvtsi128_si32(_mm_packus_epi16((__m128i)p, (__m128i)p)); }
INLINE pixel add_bytes(pixel a, pixel b) { return (pixel)_mm_add_epi8((__m128i)a, (__m128i)b); }
INLINE pixel magnitude(pixel p) { return (pixel)_mm_abs_epi16((__m128i)p); }
#else
typedef int16_t pixel __attribute__((vector_size(8)));
INLINE pixel spread_pixel(uint32_t v) { return (pixel)vget_low_u16(vmovl_u8(vcreate_u8(v))); }
INLINE uint32_t pack_pixel(pixel p) { return vget_lane_u32((uint32x2_t)vuzp1_u8((uint8x8_t)p, (uint8x8_t)p), 0); }
INLINE pixel add_bytes(pixel a, pixel b) { return (pixel)vadd_u8((uint8x8_t)a, (uint8x8_t)b); }
INLINE pixel magnitude(pixel p) { return (pixel)vabs_s16((int16x4_t)p); }
#endif

INLINE pixel load_pixel(const uint8_t *p) {
  uint32_t v;
  memcpy(&v, p, 4);
  return spread_pixel(v);
}

// unfilter_pixels is unfilter_bytes a pixel at a time. It writes 4 bytes for each.
INLINE void unfilter_pixels(int filter, uint8_t *row, const uint8_t *in, const uint8_t *above, size_t n, int size) {
  pixel a = {0}, c = {0};
  for (size_t x = 0; x < n; x += size) {
    const pixel b = load_pixel(above + x), delta = load_pixel(in + x);
    if (filter == FILTER_PAETH) {
      const pixel off_a = magnitude(b - c), off_b = magnitude(a - c), off_c = magnitude(a + (b - c - c));
      const pixel not_a = (off_a > off_b) | (off_a > off_c), other = b ^ ((b ^ c) & (off_b > off_c));
      a = add_bytes(delta, (other & not_a) | (a & ~not_a));
    } else {
      a = add_bytes(delta, filter == FILTER_SUB ? a : (a + b) >> 1);
    }
    const uint32_t packed = pack_pixel(a);
    memcpy(row + x, &packed, 4);
    c = b;
  }
}

#endif

INLINE void unfilter_sized(int filter, uint8_t *row, const uint8_t *in, const uint8_t *above, size_t n, int size) {
  if (size == 1) unfilter_bytes(filter, row, in, above, n, 1);
  else if (size == 6) unfilter_bytes(filter, row, in, above, n, 6);
  else if (size == 8) unfilter_bytes(filter, row, in, above, n, 8);
#if defined(AVX2) || defined(NEON)
  else unfilter_pixels(filter, row, in, above, n, size);
#else
  else if (size == 2) unfilter_bytes(filter, row, in, above, n, 2);
  else if (size == 3) unfilter_bytes(filter, row, in, above, n, 3);
  else unfilter_bytes(filter, row, in, above, n, 4);
#endif
}

FUNC int unfilter(int filter, uint8_t *restrict row, const uint8_t *restrict in, const uint8_t *restrict above, size_t n, int size) {
  switch (filter) {
  case FILTER_NONE: memcpy(row, in, n); return 1;
  case FILTER_UP:
    for (size_t x = 0; x < n; x++) row[x] = in[x] + above[x];
    return 1;
  case FILTER_SUB: unfilter_sized(FILTER_SUB, row, in, above, n, size); return 1;
  case FILTER_AVERAGE: unfilter_sized(FILTER_AVERAGE, row, in, above, n, size); return 1;
  case FILTER_PAETH: unfilter_sized(FILTER_PAETH, row, in, above, n, size); return 1;
  }
  return 0;
}

// on_white is raster.OnWhite, in 16 bits so that the compiler can vectorise it.
INLINE uint8_t on_white(uint8_t v, uint8_t alpha) {
  const uint16_t ink = (uint8_t)~v * alpha + 128;
  return ~((uint16_t)(ink + (ink >> 8)) >> 8);
}

FUNC void split_pixels(uint8_t *restrict r, uint8_t *restrict g, uint8_t *restrict b, const uint8_t *restrict p, size_t w, int size) {
  if (size == 2)
    for (size_t x = 0; x < w; x++) r[x] = on_white(p[2 * x], p[2 * x + 1]);
  if (size == 3)
    for (size_t x = 0; x < w; x++) r[x] = p[3 * x], g[x] = p[3 * x + 1], b[x] = p[3 * x + 2];
  if (size == 4)
    for (size_t x = 0; x < w; x++) {
      const uint8_t alpha = p[4 * x + 3];
      r[x] = on_white(p[4 * x], alpha), g[x] = on_white(p[4 * x + 1], alpha), b[x] = on_white(p[4 * x + 2], alpha);
    }
}

FUNC void look_up(uint8_t *restrict out, const uint8_t *restrict row, const uint8_t *restrict palette, int w, int depth) {
  if (depth == 8)
    for (int x = 0; x < w; x++) out[x] = palette[row[x]];
  else
    for (int x = 0, bit = 0; x < w; x++, bit += depth) out[x] = palette[(uint8_t)(row[bit >> 3] << (bit & 7)) >> (8 - depth)];
}

FUNC void narrow_samples(uint8_t *restrict out, const uint8_t *restrict row, size_t n) {
  for (size_t x = 0; x < n; x++) out[x] = (row[2 * x] * 256u + row[2 * x + 1] + 128) / 257;
}

FUNC int unfilter_rows(png *p) {
  const int w = p->out->w, wide = p->depth == 16;
  for (int y = 0; y < p->out->h; y++) {
    const uint8_t *in = p->filtered + y * (1 + p->row_size);
    uint8_t *row = p->row, *samples = wide ? p->narrow : row, *out[3] = {0};
    if (!unfilter(*in, row, in + 1, p->above, p->row_size, p->channels << wide)) return 0;
    if (wide) narrow_samples(samples, row, p->row_size / 2);
    for (int i = 0; i < p->planes; i++) {
      out[i] = p->out[i].pix + y * p->out[i].stride;
      if (p->channels == 1) look_up(out[i], samples, p->palette + 256 * i, w, p->depth >> wide);
    }
    split_pixels(out[0], out[1], out[2], samples, w, p->channels);
    p->row = p->above;
    p->above = row;
  }
  return 1;
}
