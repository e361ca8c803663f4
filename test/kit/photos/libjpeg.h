#include <stddef.h>
#include <stdint.h>

// encode_rgba returns a JPEG file that the caller frees, or NULL.
uint8_t *encode_rgba(uint8_t *pixels, int w, int h, int quality, int subsampled, int progressive, unsigned long *size);

typedef struct meter meter;
meter *meter_new(void);
void meter_free(meter *);
// meter_picture returns the nanoseconds of CPU for one picture, or -1.
int64_t meter_picture(meter *, uint8_t *file, size_t size);
