/* Preloaded, it makes the disk hang: no fsync ever returns. */
#include <unistd.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc reserves its name. */
int fsync(int descriptor)
{
    (void)descriptor;
    for (;;)
        pause();
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): as above. */
int fdatasync(int descriptor)
{
    return fsync(descriptor);
}
