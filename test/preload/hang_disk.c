/* Preloaded, it makes the disk hang: no fsync ever returns. */
#include <unistd.h>

int fsync(int descriptor)
{
    for (;;)
        pause();
}
