// Everything that goes through libjpeg: the tables for encoding, and the decoding
// of files that are unusual or damaged.
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <jpeglib.h>

#include <jerror.h>

#include "native.h"

struct codec {
  struct jpeg_error_mgr errors; // first, so that a callback can find the codec
  jmp_buf escape;
  struct jpeg_compress_struct encoder;
  encoding encoding;
  int quality; // that those two are set up for
  struct jpeg_decompress_struct decoder;
  int ran_out; // the file ended, and libjpeg made up its end marker
};

static void fail(j_common_ptr info) { longjmp(((codec *)info->err)->escape, 1); }

// lacks_little reports whether a scan that was cut by the file's own end marker
// is as good as whole. Pixels may be missing only from the last row of blocks,
// and a progressive file's finer detail only from the lower half.
static int lacks_little(const codec *c) {
  const struct jpeg_decompress_struct *d = &c->decoder;
  if (c->ran_out || d->unread_marker != JPEG_EOI || d->input_iMCU_row == 0) return 0;
  if (d->progressive_mode) {
    const int adds_detail = d->Ss > 0 || d->Ah > 0;
    return adds_detail && d->input_iMCU_row >= d->total_iMCU_rows / 2;
  }
  const int is_last_scan = d->comps_in_scan + d->input_scan_number > d->num_components;
  return is_last_scan && d->input_iMCU_row == d->total_iMCU_rows - 1;
}

// warn fails where libjpeg would go on and make pixels up.
static void warn(j_common_ptr info, int level) {
  if (level >= 0) return;
  codec *c = (codec *)info->err;
  switch (info->err->msg_code) {
  case JWRN_JPEG_EOF: {
    // A lone Huffman scan that lacks only the end marker is whole. If it lacks
    // more, JWRN_HIT_MARKER follows.
    j_decompress_ptr d = &c->decoder;
    c->ran_out = 1;
    if (d->input_scan_number == 1 && !d->arith_code && !d->progressive_mode && d->comps_in_scan == d->num_components) return;
    break;
  }
  case JWRN_HIT_MARKER:
  case JWRN_MUST_RESYNC:
    if (lacks_little(c)) return;
    break;
  case JWRN_ADOBE_XFORM:
  case JWRN_BOGUS_PROGRESSION:
  case JWRN_EXTRANEOUS_DATA:
  case JWRN_JFIF_MAJOR:
  case JWRN_NOT_SEQUENTIAL:
    return;
  }
  fail(info);
}

static int create(codec *c) {
  c->encoder.err = c->decoder.err = jpeg_std_error(&c->errors);
  c->errors.error_exit = fail;
  c->errors.emit_message = warn;
  if (setjmp(c->escape)) return 0;
  jpeg_create_compress(&c->encoder);
  c->encoder.input_components = 3;
  c->encoder.in_color_space = JCS_YCbCr;
  jpeg_set_defaults(&c->encoder);
  c->quality = -1;
  return 1;
}

codec *codec_new(void) {
  codec *c = calloc(1, sizeof *c);
  if (!c || !create(c)) abort(); // out of memory, which must not pass for a bad picture
  return c;
}

void codec_free(codec *c) {
  jpeg_destroy_compress(&c->encoder);
  free(c);
}

#define QUOTE(x) #x
#define TEXT(x) QUOTE(x)

const char *codec_version(void) {
#ifdef LIBJPEG_TURBO_VERSION
  return "libjpeg-turbo " TEXT(LIBJPEG_TURBO_VERSION);
#else
  return "libjpeg " TEXT(JPEG_LIB_VERSION);
#endif
}

int encode_jpeg(codec *c, work *j) {
  if (setjmp(c->escape)) return 0;
  if (c->quality != j->quality) {
    jpeg_set_quality(&c->encoder, j->quality, TRUE);
    set_encoding(&c->encoding, &c->encoder);
    c->quality = j->quality;
  }
  const uint8_t end_marker[] = {0xff, JPEG_EOI};
  uint8_t *end = write_header(j->out, &c->encoder, j->encode->w, j->encode->h, j->encode_count);
  end = j->kernels->encode_scan(&c->encoding, j->encode, j->encode_count, end, j->out + j->out_size - sizeof end_marker);
  if (!end) return 0;
  memcpy(end, end_marker, sizeof end_marker);
  j->out_size = end + sizeof end_marker - j->out;
  return 1;
}

// split_row deals a row of pixels out to planes. CMYK is stored inverted, as
// Adobe's programs write it and browsers read it. In three planes it becomes RGB.
static void split_row(const uint8_t *row, int size, const plane *out, int count, int y) {
  for (int i = 0; i < count; i++) {
    uint8_t *to = out[i].pix + y * out[i].stride;
    for (int x = 0, w = out[i].w; x < w; x++) to[x] = size > count ? (row[4 * x + i] * row[4 * x + 3] + 127) / 255 : row[size * x + i];
  }
}

static int read_planes(j_decompress_ptr d, int shrink, const plane *out, int count, uint8_t *row) {
  if (d->jpeg_color_space == JCS_YCbCr) d->out_color_space = JCS_YCbCr;
  d->scale_num = 1;
  d->scale_denom = shrink;
  jpeg_calc_output_dimensions(d);
  const int inks_to_rgb = count == 3 && d->output_components == 4;
  const int fits = count == d->output_components || inks_to_rgb;
  if (!fits || (int)d->output_width != out->w || (int)d->output_height != out->h) return 0;
  jpeg_start_decompress(d);
  for (int y = 0; y < out->h; y++) {
    if (jpeg_read_scanlines(d, &row, 1) != 1) return 0;
    split_row(row, d->output_components, out, count, y);
  }
  return 1;
}

int decode_jpeg(codec *c, const uint8_t *src, size_t size, int shrink, const plane *out, int count, uint8_t *row, int *rgb) {
  // A decoder is not reused: it would lend one file's tables to the next.
  j_decompress_ptr d = &c->decoder;
  volatile int ok = 0;
  c->ran_out = 0;
  if (!setjmp(c->escape)) {
    jpeg_create_decompress(d);
    jpeg_mem_src(d, (uint8_t *)src, size);
    jpeg_read_header(d, TRUE);
    *rgb = d->jpeg_color_space != JCS_YCbCr && d->jpeg_color_space != JCS_GRAYSCALE;
    ok = read_planes(d, shrink, out, count, row);
  } else if (c->errors.msg_code == JERR_OUT_OF_MEMORY) {
    abort(); // as Go would: the shard stays unfinished, and the picture is not blamed
  }
  jpeg_destroy_decompress(d);
  return ok;
}
