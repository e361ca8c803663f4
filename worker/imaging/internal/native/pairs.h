// The tables of a baseline JPEG scan. Decoding is bound by the wait for each lookup, so one
// yields two coefficients where both codes fit in it.

// With longer lookups the tables no longer fit the first cache, and it is slower.
enum { PAIR_LOOKUP = 10, LONGEST_PAIR = 15 };

// Two symbols alone advance to coefficient 95 at most, and these beyond.
enum { SLOWLY = 96, ENDS_BLOCK = 160, FURTHEST = 256 };

// pair is a symbol with the bits that follow it, and perhaps a whole symbol, the lead,
// before it. The lookup covers the sign, so one bias turns all its bits into the value.
typedef struct {
  uint8_t advance, lead_advance; // they are equal if there is no lead
  uint8_t length, rest;          // rest is 64 - length
  int16_t lead_value;
  uint16_t bias;
} pair;

// lookup has the lengths once more by themselves. The next lookup waits only for those, and they stay
// in the first cache.
typedef struct {
  uint8_t lengths[1 << PAIR_LOOKUP];
  pair pairs[1 << PAIR_LOOKUP];
} lookup;

// tables are for the start of a block and for the rest of it.
typedef struct {
  lookup lookups[2];
  canonical codes[2];
} tables;

// advance_of is SLOWLY for a symbol that means nothing.
INLINE int advance_of(int symbol, int is_dc) {
  if (is_dc) return symbol < 16 ? 1 : SLOWLY;
  return symbol & 15 || symbol == 0xf0 ? (symbol >> 4) + 1 : ENDS_BLOCK;
}

// fill_pairs covers the lookups that start with a lead's bits, if it has any, with the
// symbols that fit after them. The others keep what they had.
FUNC void fill_pairs(pair *pairs, const uint8_t *spec, int is_dc, pair lead, unsigned lead_bits) {
  const int room = PAIR_LOOKUP - lead.length;
  const uint8_t *symbol = spec + 16;
  for (int length = 1, code = 0; length <= room; length++, code *= 2)
    for (int n = 0; n < spec[length - 1]; n++, code++, symbol++) {
      const int size = *symbol & 15, signs = size > 0, advance = advance_of(*symbol, is_dc);
      const int total = lead.length + length + size, spare = room - length - signs;
      if (spare < 0 || total > LONGEST_PAIR || advance == SLOWLY) continue;
      const unsigned bits = lead_bits << length | code;
      for (int positive = 0; positive <= signs; positive++) {
        const uint16_t bias = -(bits << size) - (positive ? 0 : (1 << size) - 1);
        const pair p = {lead.advance + advance, lead.length ? lead.advance : advance, total, 64 - total, lead.lead_value, bias};
        pair *to = pairs + ((bits << signs | positive) << spare);
        for (int copy = 0; copy < 1 << spare; copy++) memcpy(to + copy, &p, sizeof p);
      }
    }
}

FUNC void build_pairs(pair *pairs, const uint8_t *first, int is_dc, const uint8_t *ac) {
  const pair slow = {.advance = SLOWLY, .lead_advance = SLOWLY};
  for (int i = 0; i < 1 << PAIR_LOOKUP; i++) memcpy(pairs + i, &slow, sizeof slow);
  fill_pairs(pairs, first, is_dc, (pair){0}, 0);
  for (int i = 0; i < 1 << PAIR_LOOKUP;) {
    pair lead = pairs[i];
    if (lead.advance >= SLOWLY || lead.length >= PAIR_LOOKUP) {
      i++;
      continue;
    }
    const unsigned spare = PAIR_LOOKUP - lead.length, bits = i >> spare;
    lead.lead_value = bits + lead.bias;
    fill_pairs(pairs, ac, 0, lead, bits);
    i += 1 << spare;
  }
}

FUNC void build_tables(tables *t, const uint8_t *dc, const uint8_t *ac) {
  build_canonical(&t->codes[0], dc);
  build_canonical(&t->codes[1], ac);
  build_pairs(t->lookups[0].pairs, dc, 1, ac);
  build_pairs(t->lookups[1].pairs, ac, 0, ac);
  for (int n = 0; n < 2; n++)
    for (int i = 0; i < 1 << PAIR_LOOKUP; i++) t->lookups[n].lengths[i] = t->lookups[n].pairs[i].length;
}

// slow_symbol returns the symbol at the top of a window and the length of its code, or -1.
INLINE int slow_symbol(const canonical *c, uint64_t window, unsigned *length) {
  const int top = window >> 48;
  int shorter = 0; // lengths
#pragma GCC unroll 1
  for (int i = 0; i < 16; i++) shorter += top >= c->limit[i];
  *length = shorter + 1;
  return UNLIKELY(shorter == 16) ? -1 : c->spec[16 + (top >> (15 - shorter)) - c->offset[shorter]];
}
