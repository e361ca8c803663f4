#include "native.h"

int run_work(codec *c, work *j) {
  if (j->frame && !j->kernels->decode_scans(j->frame)) return JOB_IRREGULAR;
  for (int i = 0; i < j->resample_count; i++) j->kernels->resample(&j->resamples[i]);
  return j->encode_count && !encode_jpeg(c, j) ? JOB_NOT_ENCODED : JOB_DONE;
}

int unfilter_png(const kernels *k, png *p) { return k->unfilter_png(p); }

void mix_plane(const kernels *k, const mix *m) { k->mix(m); }

#if !defined(__x86_64__) && !defined(__aarch64__)
const kernels *vector_kernels(void) { return &portable_kernels; }
#endif
