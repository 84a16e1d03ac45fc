/* Linked into static glibc builds only. Such a program would still load the modules that the host's nsswitch.conf
   names, and with them a second C library of another release, which crashes. `files` and `dns` are built in since
   glibc 2.34. */
#include <nss.h>

#if !__GLIBC_PREREQ(2, 34)
#error "a static build needs glibc 2.34 or later"
#endif

__attribute__((constructor)) static void use_no_modules(void) {
    __nss_configure_lookup("hosts", "files dns");
    __nss_configure_lookup("passwd", "files");
}
