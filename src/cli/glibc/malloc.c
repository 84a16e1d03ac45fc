/* Linked into glibc builds only. Once a large block has been freed, glibc takes further ones of that size from its
   heaps, one for each thread, and seldom gives them back. The buffers of a scan then still count while Python's imports
   are followed, which is half as much memory again. A fixed threshold turns that off.

   Another allocator is no way out: with the mimalloc crate (0.1.52) a PyTorch image takes the same CPU time, and
   342 MiB in place of 239. */
#include <malloc.h>

__attribute__((constructor)) static void map_large_blocks(void) {
    mallopt(M_MMAP_THRESHOLD, 1 << 20);
}
