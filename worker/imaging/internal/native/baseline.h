// Decodes a baseline scan, where most of a job's time goes. A block's loop has no branch
// but its end. Whatever is rare ends it too, and is then read one symbol at a time.

// window_at returns at least 57 bits from a position on.
INLINE uint64_t window_at(const uint8_t *data, size_t position) {
  uint64_t word;
  memcpy(&word, data + (position >> 3), 8);
  return big_endian(word) << (position & 7);
}

// reader is at a bit of the scan. Its window has enough of those that follow for a lookup.
typedef struct {
  const uint8_t *data;
  size_t position;
  uint64_t window;
} reader;

INLINE size_t index_of(const reader *r) { return r->window >> (64 - PAIR_LOOKUP); }

// coefficients has its DC as a difference, and one more place for what lies past a block.
typedef union {
  int16_t of[80];
  eight aligned[5];
} coefficients;

// counts has, for each count of coefficients that a step can reach, the place of the last,
// and whether the step must be taken back.
typedef struct {
  uint8_t place[FURTHEST], too_far[FURTHEST];
} counts;

// read_symbol returns the count of coefficients after one more symbol, or 0 for a fault.
INLINE size_t read_symbol(reader *r, const tables *t, size_t count, int keep, int16_t *block) {
  const uint64_t window = window_at(r->data, r->position);
  unsigned length;
  const int symbol = slow_symbol(&t->codes[count > 0], window, &length), advance = advance_of(symbol, count == 0);
  const int overruns = advance != ENDS_BLOCK && count + advance > 64;
  if (UNLIKELY(symbol < 0 || overruns)) return 0;
  const unsigned mask = (1u << (symbol & 15)) - 1;
  length += symbol & 15;
  r->position += length;
  r->window = window << length;
  if (advance == ENDS_BLOCK) return 64;
  if (keep) block[place[count + advance - 1]] = extend(window >> (64 - length) & mask, mask);
  return count + advance;
}

// member is one of the blocks of a unit.
typedef struct {
  const tables *tables;
  const component *component;
  transform *transform;
  int16_t *dc;
  int x, y;
} member;

// waiting is a block that is read. It is transformed once the next one is begun: its stores have
// landed by then, and its arithmetic fills the waits for that one's lookups.
typedef struct {
  coefficients block;
  const member *member; // NULL once it is taken
  int dc, col, row;
} waiting;

INLINE void take_waiting(waiting *w) {
  if (!w->member) return;
  take_block(w->member->component, w->member->transform, w->dc, w->block.of, w->col, w->row);
  for (int k = 0; k < 4; k++) w->block.aligned[k] = (eight){0}; // memset would use a slow string instruction
  w->member = NULL;
}

// read_coefficients fills a block that is zero, and returns 0 for a fault. It may take the last one.
INLINE int read_coefficients(reader *r, const tables *t, const counts *counts, int keep, int16_t *block, waiting *last) {
  const lookup *table = &t->lookups[0];
  for (size_t count = 0, length, advance, index = index_of(r);;) {
    r->window = window_at(r->data, r->position); // after the index, which then need not wait for it
#pragma GCC unroll 3
    for (int i = 0; i < (57 - PAIR_LOOKUP) / LONGEST_PAIR; i++) {
      // All is loaded before anything is stored, or the loads would be held up.
      const pair *p = &table->pairs[index];
      length = table->lengths[index];
      advance = p->advance;
      const size_t lead_place = counts->place[count + p->lead_advance], last_place = counts->place[count + advance];
      const int16_t lead_value = p->lead_value, last_value = (r->window >> (p->rest & 63)) + p->bias;
      count += advance;
      r->position += length;
      r->window <<= length;
      index = index_of(r);
      table = &t->lookups[1];
      if (keep) {
        block[lead_place] = lead_value;
        block[last_place] = last_value;
      }
      if (count >= 64) goto stopped;
    }
    if (keep) take_waiting(last);
    continue;
  stopped:
    if (!UNLIKELY(counts->too_far[count])) return 1;
    r->position -= length;
    count = read_symbol(r, t, count - advance, keep, block);
    if (count % 64 == 0) return count;
    index = index_of(r);
  }
}

typedef struct {
  tables tables[3];
  counts counts;
  member members[10], *members_end;
  int16_t dc[3];
} baseline;

_Static_assert(sizeof(baseline) <= SCAN_SCRATCH, "the room that Go gives");

FUNC void begin_baseline(baseline *b, const frame *f, transform *transforms) {
  const scan *s = f->scans;
  for (int n = 0; n < FURTHEST; n++) {
    b->counts.place[n] = n >= 1 && n <= 64 ? place[n - 1] : 64;
    const int ended_early = n > ENDS_BLOCK && n < ENDS_BLOCK + 64;
    b->counts.too_far[n] = n != 64 && !ended_early;
  }
  b->members_end = b->members;
  for (int i = 0; i < f->count; i++) {
    const component *c = &f->components[i];
    int first = 0;
    while (!same_code(s->dc[first], s->dc[i]) || !same_code(s->ac[first], s->ac[i])) first++;
    if (first == i) build_tables(&b->tables[i], s->dc[i], s->ac[i]);
    b->dc[i] = 0;
    for (int n = 0; n < c->h * c->v; n++) *b->members_end++ = (member){&b->tables[first], c, &transforms[i], &b->dc[i], n % c->h, n / c->h};
  }
}

INLINE int read_blocks(baseline *b, const frame *f, int rows, int keep) {
  const scan *s = f->scans;
  const size_t end = 8 * (s->end - s->data);
  reader r = {s->data, 0, window_at(s->data, 0)};
  waiting both[2] = {0}, *w = both, *last = both + 1;
  for (int y = 0, since_restart = 0; y < rows; y++)
    for (int x = 0; x < f->unit_cols; x++, since_restart++) {
      if (s->restart && since_restart == s->restart) {
        const unsigned padding = -r.position & 7; // ones, up to the end of the byte
        if (window_at(r.data, r.position) >> 1 >> (63 - padding) != (1u << padding) - 1) return 0;
        r.position += padding;
        r.window = window_at(r.data, r.position);
        memset(b->dc, 0, sizeof b->dc);
        since_restart = 0;
      }
      for (const member *m = b->members; m < b->members_end; m++) {
        if (UNLIKELY(!read_coefficients(&r, m->tables, &b->counts, keep, w->block.of, last) || r.position > end)) return 0;
        if (!keep) continue;
        *m->dc += w->block.of[0];
        w->member = m;
        w->dc = *m->dc;
        w->col = x * m->component->h + m->x;
        w->row = y * m->component->v + m->y;
        take_waiting(last);
        waiting *const emptied = last;
        last = w;
        w = emptied;
      }
    }
  take_waiting(last);
  return end - r.position < 8 || rows < f->unit_rows || !s->restart;
}

FUNC __attribute__((noinline)) int write_blocks(baseline *b, const frame *f, int rows) { return read_blocks(b, f, rows, 1); }
FUNC __attribute__((noinline)) int check_blocks(baseline *b, const frame *f, int rows) { return read_blocks(b, f, rows, 0); }

// read_baseline decodes the first rows of units.
FUNC int read_baseline(const frame *f, transform *transforms, int rows) {
  begin_baseline(f->scratch, f, transforms);
  return (f->components[0].bottom ? write_blocks : check_blocks)(f->scratch, f, rows);
}
