#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <jpeglib.h>

#include "libjpeg.h"

enum { SIDE = 256 };

typedef struct {
  struct jpeg_error_mgr manager;
  jmp_buf escape;
} trap;

static void spring(j_common_ptr info) { longjmp(((trap *)info->err)->escape, 1); }

static struct jpeg_error_mgr *set_trap(trap *t) {
  jpeg_std_error(&t->manager)->error_exit = spring;
  return &t->manager;
}

uint8_t *encode_rgba(uint8_t *pixels, int w, int h, int quality, int subsampled, int progressive, unsigned long *size) {
  trap t;
  struct jpeg_compress_struct e = {.err = set_trap(&t)};
  uint8_t *file = NULL;
  if (setjmp(t.escape)) {
    jpeg_destroy_compress(&e);
    return NULL;
  }
  jpeg_create_compress(&e);
  jpeg_mem_dest(&e, &file, size);
  e.image_width = w, e.image_height = h, e.input_components = 4, e.in_color_space = JCS_EXT_RGBX;
  jpeg_set_defaults(&e);
  jpeg_set_quality(&e, quality, TRUE);
  e.comp_info[0].h_samp_factor = e.comp_info[0].v_samp_factor = subsampled ? 2 : 1;
  if (progressive) jpeg_simple_progression(&e);
  jpeg_start_compress(&e, TRUE);
  for (JSAMPROW row = pixels; e.next_scanline < e.image_height; row += 4 * w) jpeg_write_scanlines(&e, &row, 1);
  jpeg_finish_compress(&e);
  jpeg_destroy_compress(&e);
  return file;
}

struct meter {
  trap trap;
  struct jpeg_decompress_struct decoder;
  struct jpeg_compress_struct encoder;
  uint8_t *planes[3];
  size_t room, stride;
  uint8_t small[3][SIDE * SIDE], file[SIDE * SIDE * 4];
};

meter *meter_new(void) {
  meter *m = calloc(1, sizeof *m);
  if (!m) abort();
  m->decoder.err = m->encoder.err = set_trap(&m->trap);
  if (setjmp(m->trap.escape)) abort();
  jpeg_create_decompress(&m->decoder);
  jpeg_create_compress(&m->encoder);
  m->encoder.image_width = m->encoder.image_height = SIDE;
  m->encoder.input_components = 3, m->encoder.in_color_space = JCS_YCbCr;
  jpeg_set_defaults(&m->encoder);
  jpeg_set_quality(&m->encoder, 95, TRUE);
  m->encoder.raw_data_in = TRUE;
  return m;
}

void meter_free(meter *m) {
  jpeg_destroy_decompress(&m->decoder);
  jpeg_destroy_compress(&m->encoder);
  for (int i = 0; i < 3; i++) free(m->planes[i]);
  free(m);
}

static int64_t cpu_time(void) {
  struct timespec t;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &t);
  return t.tv_sec * 1000000000ll + t.tv_nsec;
}

static void make_room(meter *m) {
  m->stride = (m->decoder.image_width + 63) & ~31;
  size_t need = m->stride * (m->decoder.image_height + 32);
  if (need <= m->room) return;
  m->room = need;
  for (int i = 0; i < 3; i++) {
    if (!(m->planes[i] = realloc(m->planes[i], need))) abort();
    memset(m->planes[i], 0, need); // takes the page faults now
  }
}

static void decode(meter *m) {
  j_decompress_ptr d = &m->decoder;
  JSAMPROW rows[3][32];
  JSAMPARRAY planes[3] = {rows[0], rows[1], rows[2]};
  d->raw_data_out = TRUE;
  jpeg_start_decompress(d);
  for (int band = 0; d->output_scanline < d->output_height; band++) {
    for (int i = 0; i < d->num_components; i++)
      for (int y = 0, n = 8 * d->comp_info[i].v_samp_factor; y < n; y++) rows[i][y] = m->planes[i] + (band * n + y) * m->stride;
    jpeg_read_raw_data(d, planes, 8 * d->max_v_samp_factor);
  }
}

// letterbox makes, roughly, the plane that the default options encode: the
// picture averaged down to fit a square, on white.
static void letterbox(meter *m, int i) {
  j_decompress_ptr d = &m->decoder;
  const int side = i ? SIDE / 2 : SIDE, longer = d->image_width > d->image_height ? d->image_width : d->image_height;
  memset(m->small[i], i ? 128 : 255, side * side);
  if (i >= d->num_components) return;
  const int w = side * d->image_width / longer, h = side * d->image_height / longer;
  const int from_w = d->comp_info[i].downsampled_width, from_h = d->comp_info[i].downsampled_height;
  for (int y = 0; y < h; y++)
    for (int x = 0; x < w; x++) {
      int sum = 0; // of 4x4 points spread over the pixel
      for (int k = 0; k < 16; k++)
        sum += m->planes[i][(8 * y + k / 4 * 2 + 1) * from_h / (8 * h) * m->stride + (8 * x + k % 4 * 2 + 1) * from_w / (8 * w)];
      m->small[i][((side - h) / 2 + y) * side + (side - w) / 2 + x] = (sum + 8) / 16;
    }
}

static void encode(meter *m) {
  JSAMPROW rows[3][16];
  JSAMPARRAY planes[3] = {rows[0], rows[1], rows[2]};
  uint8_t *file = m->file;
  unsigned long size = sizeof m->file;
  jpeg_mem_dest(&m->encoder, &file, &size);
  jpeg_start_compress(&m->encoder, TRUE);
  for (int top = 0; top < SIDE; top += 16) {
    for (int y = 0; y < 16; y++) rows[0][y] = m->small[0] + (top + y) * SIDE;
    for (int y = 0; y < 16; y++) rows[1 + y / 8][y % 8] = m->small[1 + y / 8] + (top / 2 + y % 8) * SIDE / 2;
    jpeg_write_raw_data(&m->encoder, planes, 16);
  }
  jpeg_finish_compress(&m->encoder);
}

int64_t meter_picture(meter *m, uint8_t *file, size_t size) {
  if (setjmp(m->trap.escape)) return -1;
  int64_t spent = -cpu_time();
  jpeg_mem_src(&m->decoder, file, size);
  jpeg_read_header(&m->decoder, TRUE);
  spent += cpu_time();
  if (m->decoder.num_components > 3) return -1;
  make_room(m);
  spent -= cpu_time();
  decode(m);
  spent += cpu_time();
  for (int i = 0; i < 3; i++) letterbox(m, i);
  spent -= cpu_time();
  jpeg_finish_decompress(&m->decoder);
  encode(m);
  return spent + cpu_time();
}
