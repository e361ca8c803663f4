// Decodes the scans of a JPEG file, and walks over the blocks of progressive ones. Any
// fault ends the work, and libjpeg then tries the file.
//
// Each Huffman lookup waits for the one before. Several readers side by side, wider lookups,
// batched IDCTs and AVX-512 each save less than 2% of a decode.

// walk is the state of one scan.
typedef struct {
  const frame *frame;
  const scan *scan;
  const code *dc[3], *ac[3];
  code codes[3];
  int code_count;
  bit_places places;
} walk;

_Static_assert(sizeof(walk) <= SCAN_SCRATCH, "the room that Go gives");

// code_for builds a code, unless the scan already has it.
FUNC const code *code_for(walk *w, const uint8_t *spec, code_kind kind) {
  for (int i = 0; i < w->code_count; i++)
    if (same_code(w->codes[i].canonical.spec, spec)) return &w->codes[i];
  build_code(&w->codes[w->code_count], spec, kind);
  return &w->codes[w->code_count++];
}

typedef enum { DC_FIRST, DC_REFINE, AC_FIRST, AC_REFINE } scan_kind;

// read_block reads a block of the scan's component i. *carry is the last DC
// value, or in an AC scan the number of empty blocks to come.
INLINE int read_block(const walk *w, scan_kind kind, bits *b, int i, int col, int row, int16_t *carry) {
  const scan *s = w->scan;
  const component *c = &w->frame->components[s->component[i]];
  const size_t index = (size_t)row * w->frame->unit_cols * c->h + col;
  if (kind == DC_FIRST) {
    const int ok = read_dc(b, w->dc[i], carry);
    c->dc[index] = (unsigned)*carry << s->shift;
    return ok;
  }
  if (kind == DC_REFINE) {
    refill(b);
    c->dc[index] |= take(b, 1) << s->shift;
    return 1;
  }
  uint64_t nonzero = c->nonzero[index];
  if (kind == AC_REFINE)
    *carry = refine_band(b, w->ac[0], &w->places, s, *carry, c->ac + 64 * index, &nonzero);
  else if (*carry)
    --*carry;
  else
    *carry = read_band(b, w->ac[0], s->first - 1, s->last, s->shift, c->ac + 64 * index, &nonzero);
  c->nonzero[index] = nonzero;
  return *carry >= 0;
}

// rows_wanted returns how many rows of units hold blocks that are wanted.
FUNC int rows_wanted(const frame *f, const scan *s, int rows) {
  int most = 0;
  for (int i = 0; i < s->count; i++) {
    const component *c = &f->components[s->component[i]];
    const int n = s->count == 1 ? c->bottom : (c->bottom + c->v - 1) / c->v;
    most = n > most ? n : most;
  }
  return most ? min_int(most, rows) : rows;
}

INLINE int read_units(const walk *w, scan_kind kind) {
  const frame *f = w->frame;
  const scan *s = w->scan;
  const component *only = &f->components[s->component[0]];
  const int count = kind >= AC_FIRST ? 1 : s->count;
  const int cols = count == 1 ? only->cols : f->unit_cols, all_rows = count == 1 ? only->rows : f->unit_rows;
  const int rows = rows_wanted(f, s, all_rows);
  int16_t carry[3] = {0};
  bits b = {.next = s->data};
  refill(&b);
  for (int y = 0, since_restart = 0; y < rows; y++)
    for (int x = 0; x < cols; x++, since_restart++) {
      if (s->restart && since_restart == s->restart) {
        refill(&b);
        const unsigned padding = b.count & 7; // ones, up to the end of the byte
        if (take(&b, padding) != (1u << padding) - 1) return 0;
        carry[0] = carry[1] = carry[2] = 0;
        since_restart = 0;
      }
      for (int i = 0; i < count; i++) {
        const component *c = &f->components[s->component[i]];
        const int h = count == 1 ? 1 : c->h, v = count == 1 ? 1 : c->v;
        for (int row = y * v; row < y * v + v; row++)
          for (int col = x * h; col < x * h + h; col++)
            if (UNLIKELY(!read_block(w, kind, &b, i, col, row, &carry[i]) || b.next > s->end + 8)) return 0;
      }
    }
  const ptrdiff_t left = unread(&b, s->end);
  const int out_of_step = left >= 8 && rows == all_rows && s->restart; // with the restart markers
  return left >= 0 && !out_of_step;
}

FUNC __attribute__((noinline)) int read_ac_first(const walk *w) { return read_units(w, AC_FIRST); }
FUNC __attribute__((noinline)) int read_ac_refine(const walk *w) { return read_units(w, AC_REFINE); }

FUNC int read_scan(walk *w, const scan *s) {
  w->scan = s;
  w->code_count = 0;
  for (int i = 0; i < s->count; i++) {
    if (s->first == 0 && !s->refines) w->dc[i] = code_for(w, s->dc[i], DC_CODE);
    if (s->last > 0) w->ac[i] = code_for(w, s->ac[i], s->refines ? REFINE_CODE : BAND_CODE);
  }
  if (s->first > 0) return s->refines ? read_ac_refine(w) : read_ac_first(w);
  return s->refines ? read_units(w, DC_REFINE) : read_units(w, DC_FIRST);
}

FUNC int read_progressive(const frame *f, transform *transforms) {
  static const int16_t no_detail[64];
  walk *w = f->scratch;
  w->frame = f;
  build_bit_places(&w->places);
  for (int i = 0; i < f->scan_count; i++)
    if (!read_scan(w, &f->scans[i])) return 0;
  for (int i = 0; i < f->count; i++) {
    const component *c = &f->components[i];
    for (int row = 0; row < c->bottom; row++)
      for (int col = 0; col < c->cols; col++) {
        const size_t index = (size_t)row * f->unit_cols * c->h + col;
        take_block(c, &transforms[i], c->dc[index], c->ac ? c->ac + 64 * index : no_detail, col, row);
      }
  }
  return 1;
}

FUNC int decode_scans(frame *f) {
  transform transforms[3];
  for (int i = 0; i < f->count; i++) begin_transform(&transforms[i], &f->components[i]);
  const int ok = f->progressive ? read_progressive(f, transforms) : read_baseline(f, transforms, rows_wanted(f, f->scans, f->unit_rows));
  for (int i = 0; i < f->count; i++) end_transform(&transforms[i], &f->components[i]);
  return ok;
}
