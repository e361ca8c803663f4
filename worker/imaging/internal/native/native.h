// What Go and C share. Every buffer comes from an arena, which leaves at least
// 64 bytes after it for vector loops to run into.
#ifndef NATIVE_H
#define NATIVE_H

#include <stddef.h>
#include <stdint.h>

typedef struct {
  uint8_t *pix;
  ptrdiff_t stride;
  int w, h;
} plane;

// These three mirror raster.Tap, raster.Axis and raster.Resample.
typedef struct {
  int32_t start, count, rest;
} tap;

typedef struct {
  const tap *taps;
  const int16_t *weights;
  int width, lo, hi;
} axis;

typedef struct {
  plane src, dst;
  axis x, y;
  int fill, copies;
  int16_t *row;
} resample;

// mix mirrors raster.Mix.
typedef struct {
  plane dst, src[3];
  int32_t weights[3], bias;
  int wide, shift_x, shift_y;
} mix;

// The place in a block of each coefficient in zigzag order. Blocks are kept
// transposed, which saves the inverse DCT one of its two transposes.
static const uint8_t place[64] = {0,  8,  1,  2,  9,  16, 24, 17, 10, 3,  4,  11, 18, 25, 32, 40, 33, 26, 19, 12, 5,  6,
                                  13, 20, 27, 34, 41, 48, 56, 49, 42, 35, 28, 21, 14, 7,  15, 22, 29, 36, 43, 50, 57, 58,
                                  51, 44, 37, 30, 23, 31, 38, 45, 52, 59, 60, 53, 46, 39, 47, 54, 61, 62, 55, 63};

// component is one channel of a JPEG frame.
typedef struct {
  plane out;
  int side;                     // samples across a decoded block: 8, 4, 2 or 1
  int h, v;                     // blocks in a unit of an interleaved scan
  int cols, rows;               // blocks that hold samples
  int left, right, top, bottom; // blocks that are wanted; with none, all are only checked
  uint16_t quant[64];
  // So many rows of blocks, from the top, give the mean square of each AC
  // coefficient, by 8 times its frequency across plus that downward.
  int probe_rows;
  float power[64];
  // Progressive only, for whole units: each block's DC coefficient and, unless
  // they are not needed, 64 places for the others, with a bit in zigzag order for each
  // that is not 0.
  int16_t *dc, *ac;
  uint64_t *nonzero;
} component;

// scan mirrors jpegfile.Scan. Its data is unstuffed, and padded with zeros.
typedef struct {
  const uint8_t *data, *end;
  const uint8_t *dc[3], *ac[3];
  int count, component[3];
  int first, last, shift, refines, restart;
} scan;

typedef struct {
  component components[3];
  int count, unit_cols, unit_rows, progressive;
  const scan *scans;
  int scan_count;
  void *scratch; // SCAN_SCRATCH bytes
} frame;

enum { SCAN_SCRATCH = 64 << 10 };

// png is the next rows of a picture that is not interlaced.
typedef struct {
  const uint8_t *filtered;       // the rows, each after its filter byte
  uint8_t *row, *above, *narrow; // row_size bytes each; above is zeroed
  size_t row_size;
  int channels, depth;
  const uint8_t *palette; // with one channel: 256 samples for each plane
  plane out[3];
  int planes;
} png;

enum { LARGEST_VALUE = 2047 }; // of a coefficient, or of the difference of two

typedef struct {
  uint32_t bits, length; // with room for the value that follows
} symbol_code;

typedef struct {
  uint16_t size, bits;
} value_code;

// encoding has the tables for luma and for chroma.
typedef struct {
  symbol_code dc[2][16], ac[2][256];
  value_code values[2 * LARGEST_VALUE + 1];
  uint8_t quant[2][64]; // row by row
} encoding;

// Both take their tables from an encoder that is set up. write_header returns the end of
// what it wrote, which is under 1 KiB.
struct jpeg_compress_struct;
void set_encoding(encoding *, const struct jpeg_compress_struct *);
uint8_t *write_header(uint8_t *out, const struct jpeg_compress_struct *, int w, int h, int planes);

// kernels are the inner loops, compiled once for each instruction set. All give
// the same bytes.
typedef struct {
  const char *name;
  void (*resample)(const resample *);
  void (*mix)(const mix *);
  int (*decode_scans)(frame *);
  int (*unfilter_png)(png *);
  // encode_scan takes grey or 4:2:0, and returns the end of what it wrote, or NULL.
  uint8_t *(*encode_scan)(const encoding *, const plane *, int count, uint8_t *out, const uint8_t *out_end);
} kernels;

extern const kernels portable_kernels;
// vector_kernels returns the fastest that this processor can run.
const kernels *vector_kernels(void);

// codec holds libjpeg's reusable state.
typedef struct codec codec;
codec *codec_new(void);
void codec_free(codec *);
const char *codec_version(void);

typedef struct {
  const kernels *kernels;
  frame *frame;
  resample resamples[3];
  int resample_count;
  plane encode[3];
  int encode_count, quality;
  uint8_t *out;
  size_t out_size; // the room, then what was written
} work;

enum { JOB_DONE, JOB_IRREGULAR, JOB_NOT_ENCODED };
int run_work(codec *, work *);

// encode_jpeg and decode_jpeg return 1 for success. decode_jpeg fills count
// planes, of 1/shrink the picture's size, with grey, YCbCr, RGB or CMYK, and sets
// *rgb. row has room for a row of 4 bytes a pixel.
int encode_jpeg(codec *, work *);
int decode_jpeg(codec *, const uint8_t *src, size_t size, int shrink, const plane *out, int count, uint8_t *row, int *rgb);
int unfilter_png(const kernels *, png *);
void mix_plane(const kernels *, const mix *);

void limit_free_memory(void);
void return_free_memory(void);

#endif
