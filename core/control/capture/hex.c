#include "core/control/capture/hex.h"

#include <stdbool.h>

#include "core/base/alloc.h"

struct decoder {
    FILE *out;
    uint8_t byte;
    bool is_half_read;
};

void hex_write(const uint8_t *bytes, size_t size, FILE *out)
{
    static const char digits[] = "0123456789abcdef";
    for (size_t i = 0; i < size; i++) {
        putc_unlocked(digits[bytes[i] >> 4], out);
        putc_unlocked(digits[bytes[i] & 15], out);
    }
}

static ssize_t decode(void *cookie, const char *digits, size_t count)
{
    struct decoder *decoder = cookie;
    for (size_t i = 0; i < count; i++) {
        decoder->byte = decoder->byte << 4 | (digits[i] - (digits[i] < 'a' ? '0' : 'a' - 10));
        if (decoder->is_half_read)
            putc_unlocked(decoder->byte, decoder->out);
        decoder->is_half_read = !decoder->is_half_read;
    }
    return fflush(decoder->out) ? 0 : (ssize_t)count;
}

static int close_decoder(void *cookie)
{
    free(cookie);
    return 0;
}

FILE *hex_decoder_open(FILE *out)
{
    struct decoder *decoder = NEW(struct decoder);
    decoder->out = out;
    return fopencookie(decoder, "w",
                       (cookie_io_functions_t){.write = decode, .close = close_decoder});
}
