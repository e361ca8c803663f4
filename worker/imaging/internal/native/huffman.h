// The Huffman coding of progressive JPEG. Decoding is bound by the wait for each table lookup, so
// one lookup yields two coefficients where both codes fit in it.

// bits reads unstuffed data. It may run up to a block's worth into the padding.
typedef struct {
  const uint8_t *next;
  uint64_t window; // the next bits, from the top
  unsigned count;  // how many of them come before next
} bits;

// refill makes at least 56 bits available.
INLINE void refill(bits *b) {
  uint64_t word;
  memcpy(&word, b->next, 8);
  b->window |= big_endian(word) >> b->count;
  b->next += (b->count ^ 63) >> 3;
  b->count |= 56;
}

INLINE void drop(bits *b, unsigned n) {
  b->window <<= n;
  b->count -= n;
}

// take reads 0 to 56 bits that are available.
INLINE uint64_t take(bits *b, unsigned n) {
  uint64_t v = b->window >> 1 >> (63 - n);
  drop(b, n);
  return v;
}

// unread returns the bits that are left before end: negative after an overrun.
INLINE ptrdiff_t unread(const bits *b, const uint8_t *end) { return (end - b->next) * 8 + b->count; }

enum { LOOKUP = 10, END_OF_BAND = 128, BAD_SYMBOL = 64 };

// step is a symbol with the bits that follow it, and perhaps a whole symbol, the
// lead, before it. With no lead, that is a zero at the next place, of no bits.
typedef struct {
  uint8_t length;  // in all, or 0 for a code that is longer than the lookup
  uint8_t advance; // places in all, with END_OF_BAND or BAD_SYMBOL added
  uint8_t lead_length, lead_advance;
  int16_t lead_value;
  uint16_t mask; // of the bits that follow the last symbol
} step;

// canonical is a code by lengths: the end of each one's codes, as 16 bits, and their
// code minus symbol index.
typedef struct {
  int limit[16], offset[16];
  const uint8_t *spec;
} canonical;

// build_canonical takes a jpegfile.Huffman.
FUNC void build_canonical(canonical *c, const uint8_t *spec) {
  c->spec = spec;
  for (int i = 0, next = 0, index = 0; i < 16; i++, next *= 2) {
    c->offset[i] = next - index;
    next += spec[i];
    index += spec[i];
    c->limit[i] = next << (15 - i);
  }
}

typedef enum { DC_CODE, BAND_CODE, REFINE_CODE } code_kind;

typedef struct {
  step steps[1 << LOOKUP];
  canonical canonical;
  code_kind kind;
} code;

INLINE step single_step(code_kind kind, int length, int symbol) {
  int run = symbol >> 4, size = symbol & 15, advance = run + 1;
  if (kind == DC_CODE) {
    advance = run ? BAD_SYMBOL : 0;
  } else if (!size && run < 15) {
    advance = END_OF_BAND;
    size = run;
  } else if (kind == REFINE_CODE && size > 1) {
    advance = BAD_SYMBOL;
  }
  return (step){.length = length + size, .advance = advance, .lead_advance = 1, .mask = (1 << size) - 1};
}

// extend returns the coefficient that the bits after a symbol stand for.
INLINE int extend(unsigned raw, unsigned mask) { return 2 * raw > mask ? (int)raw : (int)raw - (int)mask; }

// pair_steps turns each symbol that leaves room for another's code into a lead.
FUNC void pair_steps(code *c, const uint8_t *code_lengths) {
  step singles[1 << LOOKUP];
  memcpy(singles, c->steps, sizeof singles);
  for (int i = 0; i < 1 << LOOKUP;) {
    const step lead = singles[i];
    const int spare = LOOKUP - lead.length;
    if (!lead.length || spare < 1 || lead.advance >= BAD_SYMBOL) {
      i++;
      continue;
    }
    const int value = extend(i >> spare & lead.mask, lead.mask);
    for (int rest = 0; rest < 1 << spare; rest++, i++) {
      const step *s = &singles[rest << lead.length];
      if (s->length && code_lengths[rest << lead.length] <= spare)
        c->steps[i] = (step){lead.length + s->length, lead.advance + s->advance, lead.length, lead.advance, value, s->mask};
    }
  }
}

// same_code compares two of jpegfile.Huffman.
INLINE int same_code(const uint8_t *a, const uint8_t *b) {
  int size = 16;
  for (int i = 0; i < 16; i++) size += a[i];
  return !memcmp(a, b, 16) && !memcmp(a, b, size);
}

// build_code takes a jpegfile.Huffman.
FUNC void build_code(code *c, const uint8_t *spec, code_kind kind) {
  uint8_t code_lengths[1 << LOOKUP];
  const uint8_t *symbol = spec + 16;
  int filled = 0;
  build_canonical(&c->canonical, spec);
  c->kind = kind;
  for (int length = 1; length <= LOOKUP; length++)
    for (int n = 0; n < spec[length - 1]; n++, symbol++) {
      const step s = single_step(kind, length, *symbol);
      const int copies = 1 << (LOOKUP - length);
      memset(code_lengths + filled, length, copies);
      for (int j = 0; j < copies; j++) memcpy(&c->steps[filled++], &s, sizeof s);
    }
  memset(c->steps + filled, 0, ((1 << LOOKUP) - filled) * sizeof(step));
  if (kind == BAND_CODE) pair_steps(c, code_lengths);
}

FUNC __attribute__((noinline)) void long_step(const code *c, int top, step *out) {
  int length = LOOKUP + 1;
  for (int i = LOOKUP; i < 16; i++) length += top >= c->canonical.limit[i];
  if (length > 16)
    *out = (step){.length = 16, .advance = BAD_SYMBOL, .lead_advance = 1};
  else
    *out = single_step(c->kind, length, c->canonical.spec[16 + (top >> (16 - length)) - c->canonical.offset[length - 1]]);
}

// next_step needs LOOKUP bits available, and leaves 56, of which a step takes 31 at
// most. Looking up before the refill keeps that out of the chain of waits.
INLINE const step *next_step(bits *b, const code *c, step *spare) {
  const step *s = &c->steps[b->window >> (64 - LOOKUP)];
  refill(b);
  if (UNLIKELY(!s->length)) {
    long_step(c, b->window >> 48, spare);
    return spare;
  }
  return s;
}

// take_step drops a step's bits and returns those that follow its last symbol.
INLINE unsigned take_step(bits *b, const step *s) {
  const unsigned n = s->length;
  b->count -= n;
  const unsigned raw = b->window >> (-n & 63) & s->mask;
  b->window <<= n;
  return raw;
}

INLINE void put(int16_t *block, uint64_t *nonzero, size_t k, int value, int shift) {
  block[place[k]] = (unsigned)value << shift;
  *nonzero |= (uint64_t)(value != 0) << k;
}

// read_band reads the coefficients after k, up to last, into a block that is
// zero there. It returns how many more blocks are empty, or -1 for a fault.
INLINE int read_band(bits *b, const code *c, size_t k, size_t last, int shift, int16_t *block, uint64_t *nonzero) {
  step spare;
  const step *s;
  for (;;) {
    s = next_step(b, c, &spare);
    const size_t to = k + s->advance;
    if (to >= last) break;
    const int value = extend(take_step(b, s), s->mask);
    put(block, nonzero, k + s->lead_advance, s->lead_value, shift);
    put(block, nonzero, k = to, value, shift);
  }
  const size_t lead = k + s->lead_advance;
  if (UNLIKELY(lead > last)) return -1;
  put(block, nonzero, lead, s->lead_value, shift);
  if (lead == last && s->lead_length) { // the second symbol is the next block's
    drop(b, s->lead_length);
    return 0;
  }
  const unsigned raw = take_step(b, s);
  if (s->advance >= END_OF_BAND) return s->mask + raw;
  if (UNLIKELY(k + s->advance > last)) return -1;
  put(block, nonzero, last, extend(raw, s->mask), shift);
  return 0;
}

// read_dc adds the next difference to *dc, and returns 0 for a fault.
INLINE int read_dc(bits *b, const code *c, int16_t *dc) {
  step spare;
  const step *s = next_step(b, c, &spare);
  *dc += extend(take_step(b, s), s->mask);
  return !s->advance;
}

// bit_places lists, for each byte, the places of its set bits.
typedef struct {
  uint64_t of[256];
} bit_places;

FUNC void build_bit_places(bit_places *t) {
  for (int byte = 0; byte < 256; byte++) {
    uint8_t list[8] = {0};
    for (int rest = byte, n = 0; rest; rest &= rest - 1) list[n++] = __builtin_ctz(rest);
    memcpy(&t->of[byte], list, 8);
  }
}

// append_bits adds the next n bits, 63 at most, to *string.
INLINE void append_bits(bits *b, unsigned n, uint64_t *string) {
  if (UNLIKELY(n > 24)) { // more than is sure to be left
    refill(b);
    *string = *string << 24 | take(b, 24);
    refill(b);
    n -= 24;
  }
  *string = *string << n | take(b, n);
}

// refine_band reads one more bit of the coefficients from first to last. Runs
// count only zeros, and between the symbols lies a bit for each coefficient that
// is not zero: those are gathered, and applied at the end. empty is the number
// of blocks from this one on that gain no coefficient; it returns what is left
// of that, or -1 for a fault.
INLINE int refine_band(bits *b, const code *c, const bit_places *places, const scan *sc, int empty, int16_t *block, uint64_t *nonzero) {
  const uint64_t band = ~0ull << sc->first & ~0ull >> (63 - sc->last), old = *nonzero & band;
  const int bit = 1 << sc->shift, old_count = __builtin_popcountll(old);
  uint64_t corrections = 0, fresh = 0;
  int passed = 0;
  if (!empty) {
    uint8_t zeros[72];
    int zero_count = 0;
    for (int i = 0; i < 8; i++) {
      const unsigned byte = (band & ~old) >> 8 * i & 255;
      const uint64_t list = places->of[byte] + 0x0808080808080808 * i;
      memcpy(zeros + zero_count, &list, 8);
      zero_count += __builtin_popcount(byte);
    }
    for (int z = -1, k = 0, first = sc->first, last = sc->last; k < last;) {
      step spare;
      const step *s = next_step(b, c, &spare);
      const unsigned raw = take_step(b, s);
      z += s->advance;
      if (z >= zero_count) {
        if (UNLIKELY(s->advance != END_OF_BAND)) return -1;
        empty = s->mask + raw + 1;
        break;
      }
      k = zeros[z];
      append_bits(b, k - first - z - passed, &corrections);
      passed = k - first - z;
      block[place[k]] = (2 * (int)raw - s->mask) * bit; // 0 after a run of sixteen
      fresh |= (uint64_t)s->mask << k;
    }
  }
  refill(b);
  append_bits(b, old_count - passed, &corrections);
  *nonzero |= fresh;
  corrections = corrections << 1 << (63 - old_count);
  for (uint64_t rest = old; rest; rest &= rest - 1, corrections <<= 1) {
    int16_t *v = &block[place[__builtin_ctzll(rest)]];
    const int sign = *v >> 15, more = (int64_t)corrections >> 63 & bit;
    *v += (more ^ sign) - sign;
  }
  return empty - (empty > 0);
}
