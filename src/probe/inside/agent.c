/* Performs a script of loads and calls inside one of the target's processes.
 *
 * One file serves three ways: preloaded into a program, where it takes the place of main; imported by Python, after
 * the import under test; and run by the target's loader, as a bare host for a library. It is linked against no real
 * C library and its imports carry no versions, so it loads on any glibc and on musl.
 *
 * The script is a file of NUL-terminated words; `script.rs` writes it. */
#include "protocol.h"

typedef unsigned long word_t;

struct segment { unsigned type, flags; word_t offset, address, physical, file_size, memory_size, align; };
struct object { word_t base; const char *name; const struct segment *segments; unsigned short count; };
struct link { word_t base; const char *name; };

void *dlopen(const char *, int), *dlsym(void *, const char *), *calloc(word_t, word_t), *memmem(const void *, word_t, const void *, word_t);
void *memcpy(void *, const void *, word_t), _exit(int);
char *strstr(const char *, const char *), *dlerror(void), *getenv(const char *), *realpath(const char *, char *);
int dlinfo(void *, int, void *), dl_iterate_phdr(int (*)(struct object *, word_t, void *), void *);
int open(const char *, int, ...), close(int), fork(void), waitpid(int, int *, int), unsetenv(const char *);
int strcmp(const char *, const char *), snprintf(char *, word_t, const char *, ...);
long read(int, void *, word_t), write(int, const void *, word_t), lseek(int, long, int);
word_t strlen(const char *), strtoul(const char *, char **, int);
unsigned alarm(unsigned);
int kill(int, int), usleep(unsigned);

enum { LAZY = 1, NO_LOAD = 4, LINK_MAP = 2, LOAD_SEGMENT = 1, READ_AND_EXECUTE = 5, PATH_SIZE = 4096 };
enum { SLOTS = 32, SLOT_SIZE = 1 << 20, MOST_ARGUMENTS = 16, NO_HANG = 1, SIG_KILL = 9 };
enum purpose { MEANS, CHECK, CHECK_IN_PLACE };

#define HIDDEN __attribute__((visibility("hidden"), used))

/* glibc takes dlopen's return address for its caller. This returns through `way_out`, which lies in the real caller
 * and does nothing but return, so the search is that library's own. */
HIDDEN void *dlopen_through(const char *name, int flags, const void *way_out, void *(*open)(const char *, int));

#if defined(__x86_64__)
static const unsigned char WAY_OUT[] = {0xc3};
__asm__(".text\ndlopen_through: lea 1f(%rip), %rax\n push %rax\n push %rdx\n jmp *%rcx\n1: ret\n"
        ".globl begin\n.hidden begin\nbegin: mov %rdx, %r9\n pop %rsi\n mov %rsp, %rdx\n and $-16, %rsp\n push %rax\n"
        " push %rsp\n xor %r8d, %r8d\n xor %ecx, %ecx\n xor %edi, %edi\n call start_main\n");
#else
/* ldp x29, x30, [sp], #16; ret */
static const unsigned char WAY_OUT[] = {0xfd, 0x7b, 0xc1, 0xa8, 0xc0, 0x03, 0x5f, 0xd6};
__asm__(".text\ndlopen_through: stp x29, x30, [sp, -16]!\n mov x30, x2\n mov x16, x3\n br x16\n"
        ".globl begin\n.hidden begin\nbegin: mov x5, x0\n ldr x1, [sp]\n add x2, sp, 8\n mov x6, sp\n mov x0, 0\n"
        " mov x3, 0\n mov x4, 0\n bl start_main\n");
#endif

static char *cursor, *end, *slots;
static const char *current = "0";
/* In a process that is started again for one check, that check, until it is reached. All before it is reported already. */
static const char *awaited;
static int has_left_checks;

static char *word(void) {
    char *first = cursor;
    if (cursor < end) cursor += strlen(cursor) + 1;
    return first;
}

static word_t number(void) { return strtoul(word(), 0, 10); }

static void record(enum record kind, const char *first, const char *second) {
    char line[2 * PATH_SIZE];
    int length = snprintf(line, sizeof line, "\036%c\037%s\037%.4000s\037%.4000s\035", kind, current, first, second);
    if (!awaited) write(RECORDS, line, length);
}

static void record_number(enum record kind, const char *name, long value) {
    char text[24];
    snprintf(text, sizeof text, "%ld", value);
    record(kind, text, name);
}

struct caller { const char *path; const void *way_out; };

static int find_caller(struct object *object, word_t size, void *data) {
    struct caller *caller = data;
    char real[PATH_SIZE];
    (void)size;
    /* The program comes first, and is the caller where none is named. */
    if (*caller->path && !(object->name && realpath(object->name, real) && !strcmp(real, caller->path))) return 0;
    for (const struct segment *at = object->segments; at < object->segments + object->count && !caller->way_out; at++)
        if (at->type == LOAD_SEGMENT && (at->flags & READ_AND_EXECUTE) == READ_AND_EXECUTE)
            caller->way_out = memmem((void *)(object->base + at->address), at->file_size, WAY_OUT, sizeof WAY_OUT);
    return 1;
}

/* Tries each name in turn. A load that is only a means to the check ends it quietly when it fails. */
static void load(enum purpose purpose) {
    struct caller caller = {word(), 0};
    int flags = (int)number(), is_loaded = dl_iterate_phdr(find_caller, &caller);
    void *handle = 0;
    int is_possible = is_loaded && (!*caller.path || caller.way_out);
    if (!is_possible)
        record(RECORD_IMPOSSIBLE,
               is_loaded ? "its caller offers no way to call dlopen from" : "its caller was not loaded", "");
    for (word_t count = number(); count--;) {
        const char *name = word();
        if (handle || !is_possible) continue;
        handle = caller.way_out ? dlopen_through(name, flags, caller.way_out, dlopen) : dlopen(name, flags);
        const char *error = handle ? 0 : dlerror();
        if (!handle)
            record(purpose == MEANS ? RECORD_MEANS_FAILED : RECORD_LOAD_FAILED, error ? error : "dlopen failed", "");
    }
    if (purpose != MEANS && handle) record(RECORD_PASSED, "", "");
    if (!handle && purpose != CHECK_IN_PLACE) _exit(0);
}

static void which(const char *name) {
    char real[PATH_SIZE];
    struct link *link = 0;
    void *handle = dlopen(name, LAZY | NO_LOAD);
    if (handle && !dlinfo(handle, LINK_MAP, &link) && realpath(link->name, real)) record(RECORD_RESOLVED, name, real);
}

static word_t *slot(const char *index) { return (word_t *)(slots + strtoul(index, 0, 10) % SLOTS * SLOT_SIZE); }

static char *part_of_file(char *text) {
    long offset = strtoul(text, &text, 10), size = strtoul(text, &text, 10), done = 0, count;
    char *part = calloc(size + 1, 1);
    int file = open(text + 1, 0);
    lseek(file, offset, 0);
    while ((count = read(file, part + done, size - done)) > 0) done += count;
    if (done < size) record(RECORD_IMPOSSIBLE, "its file cannot be read", ""), _exit(0);
    return close(file), part;
}

static word_t argument(void) {
    char *text = word(), *bytes = text + 1;
    switch (*text) {
    case OPERAND_NUMBER: return strtoul(bytes, 0, 10);
    case OPERAND_VALUE: return *slot(bytes);
    case OPERAND_ADDRESS: return (word_t)slot(bytes);
    case OPERAND_TEXT: return (word_t)bytes;
    case OPERAND_FILE: return (word_t)part_of_file(bytes);
    }
    /* OPERAND_BYTES */
    char *out = calloc(strlen(bytes) + 1, 1), pair[3] = {0};
    for (word_t at = 0; bytes[2 * at]; at++) out[at] = (char)strtoul(memcpy(pair, bytes + 2 * at, 2), 0, 16);
    return (word_t)out;
}

static void call(void *library, void *driver) {
    int must_be_zero = (int)number();
    word_t (*function)(word_t, ...) = 0, a[MOST_ARGUMENTS] = {0};
    const char *name = "";
    for (word_t count = number(); count--;) {
        const char *next = word();
        if (!function && library) function = dlsym(library, name = next);
        if (!function && driver) function = dlsym(driver, name = next);
    }
    for (word_t count = number(), at = 0; at < count; at++) a[at % MOST_ARGUMENTS] = argument();
    if (!function) record(RECORD_NOT_EXPORTED, name, ""), _exit(0);
    int result = (int)function(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11], a[12], a[13], a[14], a[15]);
    if (must_be_zero && result) record_number(RECORD_CALL_FAILED, name, result), _exit(0);
    if (!must_be_zero) record_number(RECORD_RETURNED, name, result);
}

static void show(void) {
    const int *value = (int *)slot(word());
    for (word_t count = number(); count--;) record_number(RECORD_VALUE, "", *value++);
}

/* Runs the next `size` bytes of the script in a child, so that neither its loads nor its death reach the rest.
 *
 * A GPU driver that was started before a fork refuses to work in the child. So a check that uses `driver` is left out
 * if that is loaded. The supervisor starts the process again for it, and it is then made without a fork. */
static void isolate(const char *driver) {
    const char *id = word();
    unsigned seconds = (unsigned)number();
    word_t size = number();
    int status = 0, child;
    /* The start is over, and with it the time that the supervisor allowed for it. */
    alarm(0);
    if (awaited && !strcmp(awaited, id)) {
        awaited = 0, current = id, end = cursor + size;
        record(RECORD_BEGAN, "0", ""), alarm(seconds);
        return;
    }
    if (awaited || (driver && dlopen(driver, LAZY | NO_LOAD))) {
        has_left_checks = !awaited, cursor += size;
        return;
    }
    current = id, record(RECORD_BEGAN, "0", "");
    if ((child = fork()) == 0) {
        end = cursor + size, has_left_checks = 0;
        /* In case the probe is interrupted, and nobody is left to end this process. */
        alarm(seconds + 10);
        return;
    }
    long left = seconds * 1000000L, pause = 100;
    if (child < 0) status = 127 << 8;
    while (child > 0 && waitpid(child, &status, NO_HANG) == 0) {
        if (left < 0) {
            record(RECORD_TIMED_OUT, "", ""), kill(child, SIG_KILL), waitpid(child, &status, 0);
            break;
        }
        usleep(pause), left -= pause;
        if (pause < 20000) pause += pause / 4;
    }
    record_number(RECORD_EXITED, "", status);
    cursor += size;
}

static void perform(void) {
    int file = open(getenv("LAYOUTLINT_SCRIPT"), 0);
    long size = lseek(file, 0, 2), done = 0, count = lseek(file, 0, 0);
    void *library = 0, *driver = 0;
    if (size < 0) _exit(126);
    cursor = calloc(size + 1, 1), slots = calloc(SLOTS, SLOT_SIZE);
    while ((count = read(file, cursor + done, size - done)) > 0) done += count;
    close(file), unsetenv("LD_PRELOAD");
    awaited = getenv("LAYOUTLINT_ONLY");
    for (end = cursor + done; cursor < end;) {
        switch (*word()) {
        case OPERATION_ISOLATE: isolate(0); break;
        case OPERATION_ISOLATE_GPU: isolate(word()); break;
        case OPERATION_BEGIN: current = word(), record(RECORD_BEGAN, "0", ""); break;
        case OPERATION_READY: record(RECORD_READY, "", ""); break;
        case OPERATION_PASS: record(RECORD_PASSED, "", ""); break;
        case OPERATION_LOAD_MEANS: load(MEANS); break;
        case OPERATION_LOAD_CHECK: load(CHECK); break;
        case OPERATION_LOAD_IN_PLACE: load(CHECK_IN_PLACE); break;
        case OPERATION_WHICH: which(word()); break;
        case OPERATION_USE_LIBRARY:
            library = dlopen(word(), LAZY | NO_LOAD);
            if (!library) record(RECORD_IMPOSSIBLE, "the library was not loaded", ""), _exit(0);
            break;
        case OPERATION_USE_DRIVER:
            driver = dlopen(word(), LAZY);
            if (!driver) record(RECORD_DRIVER_MISSING, dlerror(), ""), _exit(0);
            break;
        case OPERATION_CALL: call(library, driver); break;
        case OPERATION_SET: { word_t *target = slot(word()); *target = argument(); break; }
        case OPERATION_SHOW: show(); break;
        }
    }
    _exit(has_left_checks ? EXIT_CHECKS_LEFT : 0);
}

/* Under the image's own command, the programs on the way to the final one run as they are. */
static int is_stopped(void) {
    const char *stopped = getenv("LAYOUTLINT_STOP"), *spared = getenv("LAYOUTLINT_SPARE");
    char real[PATH_SIZE], entry[PATH_SIZE + 2];
    if (!(stopped || spared) || !realpath("/proc/self/exe", real)) return 1;
    snprintf(entry, sizeof entry, ":%s:", real);
    return stopped ? !!strstr(stopped, entry) : !strstr(spared, entry);
}

typedef int start_t(void (*)(void), int, char **, void *, void *, void *, void *);

HIDDEN int start_main(void (*main)(void), int count, char **words, void *init, void *fini, void *loader_fini, void *stack) {
    start_t *real = dlsym((void *)-1, "__libc_start_main");
    return real(!main || is_stopped() ? perform : main, count, words, init, fini, loader_fini, stack);
}

int __libc_start_main(void (*main)(void), int count, char **words, void *init, void *fini, void *loader_fini, void *stack) {
    return start_main(main, count, words, init, fini, loader_fini, stack);
}

void *PyInit_layoutlint_agent(void) { return perform(), (void *)0; }

/* For a program that starts without the C library's help, as Go's may. */
__attribute__((constructor)) static void stop_early(void) {
    if (getenv("LAYOUTLINT_EARLY") && is_stopped()) perform();
}
