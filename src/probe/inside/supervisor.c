/* Runs a plan of processes inside a target, one after the other, each with a time-out.
 *
 * It is static and uses no C library, so it starts in any image. The plan is a file of NUL-terminated words:
 * for each process its id, the seconds for its start and for all of it, whether the agent is preloaded, whether it
 * repeats the process before it, its working folder, then the count and words of its arguments and of its environment.
 * What the processes print is passed on between the records that frame them. */
#include <asm/unistd.h>

#include "protocol.h"

#if defined(__x86_64__)
__asm__(".globl _start\n_start: mov %rsp, %rdi\n and $-16, %rsp\n call start\n"
        "call_kernel: mov %rdi, %rax\n mov %rsi, %rdi\n mov %rdx, %rsi\n mov %rcx, %rdx\n mov %r8, %r10\n"
        " mov %r9, %r8\n xor %r9d, %r9d\n syscall\n ret\n");
#else
__asm__(".globl _start\n_start: mov x0, sp\n bl start\n"
        "call_kernel: mov x8, x0\n mov x0, x1\n mov x1, x2\n mov x2, x3\n mov x3, x4\n mov x4, x5\n mov x5, 0\n"
        " svc 0\n ret\n");
#endif

long call_kernel(long number, long a, long b, long c, long d, long e);
#define KERNEL(name, a, b, c, d, e) call_kernel(__NR_##name, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e))

enum { AT_CWD = -100, SIG_KILL = 9, SIG_CHILD = 17, NO_HANG = 1, ON_PARENT_DEATH = 1, NO_NEW_PRIVILEGES = 38 };
enum { LIMIT_CORE = 4, MOST_WORDS = 4096, PLAN_SIZE = 256 << 20 };

static char plan[PLAN_SIZE], *cursor = plan, *arguments[MOST_WORDS + 1], *environment[MOST_WORDS + 1];

static char *word(void) {
    char *first = cursor;
    while (*cursor++) {}
    return first;
}

static long number(void) {
    long value = 0;
    for (const char *digit = word(); *digit; digit++) value = value * 10 + *digit - '0';
    return value;
}

static void words(char **list) {
    long count = number(), kept = 0;
    while (count--) {
        char *next = word();
        if (kept < MOST_WORDS) list[kept++] = next;
    }
    list[kept] = 0;
}

static char *put_number(char *out, unsigned long value) {
    if (value >= 10) out = put_number(out, value / 10);
    *out++ = (char)('0' + value % 10);
    return out;
}

static void record(enum record kind, long id, long value) {
    char line[64], *out = line;
    *out++ = '\036', *out++ = (char)kind, *out++ = '\037';
    out = put_number(out, id), *out++ = '\037';
    out = put_number(out, value), *out++ = '\035';
    KERNEL(write, 1, line, out - line, 0, 0);
}

static void become(long id, long seconds, const char *folder) {
    static const long no_core[2];
    long timer[4] = {0, 0, seconds, 0};
    KERNEL(setsid, 0, 0, 0, 0, 0);
    KERNEL(prctl, ON_PARENT_DEATH, SIG_KILL, 0, 0, 0);
    /* A program that gained privileges would ignore LD_PRELOAD, and so run its main. */
    KERNEL(prctl, NO_NEW_PRIVILEGES, 1, 0, 0, 0);
    KERNEL(prlimit64, 0, LIMIT_CORE, no_core, 0, 0);
    KERNEL(dup3, 1, 2, 0, 0, 0);
    KERNEL(dup3, 1, RECORDS, 0, 0, 0);
    KERNEL(setitimer, 0, timer, 0, 0, 0);
    KERNEL(chdir, folder, 0, 0, 0, 0);
    record(RECORD_EXEC_FAILED, id, -KERNEL(execve, arguments[0], arguments, environment, 0, 0));
    KERNEL(exit_group, 127, 0, 0, 0, 0);
}

static int await(long id, long child, long seconds) {
    long pause[2] = {0, 200000}, left = seconds * 1000000000;
    int status = 0;
    while (KERNEL(wait4, child, &status, NO_HANG, 0, 0) == 0) {
        if (left < 0) {
            record(RECORD_TIMED_OUT, id, seconds);
            KERNEL(kill, -child, SIG_KILL, 0, 0, 0);
            KERNEL(wait4, child, &status, 0, 0, 0);
            break;
        }
        KERNEL(nanosleep, pause, 0, 0, 0, 0);
        left -= pause[1];
        if (pause[1] < 20000000) pause[1] += pause[1] / 4;
    }
    KERNEL(kill, -child, SIG_KILL, 0, 0, 0);
    record(RECORD_EXITED, id, status);
    return status;
}

/* For any user but root, file capabilities make the loader ignore LD_PRELOAD even where they are not granted. */
static int ignores_preload(const char *program) {
    return KERNEL(getuid, 0, 0, 0, 0, 0) != 0 && KERNEL(getxattr, program, "security.capability", 0, 0, 0) > 0;
}

__attribute__((used)) static void start(char **stack) {
    long file = KERNEL(openat, AT_CWD, stack[2], 0, 0, 0), size = 0, count;
    KERNEL(prctl, ON_PARENT_DEATH, SIG_KILL, 0, 0, 0);
    while ((count = KERNEL(read, file, plan + size, PLAN_SIZE - 1 - size, 0, 0)) > 0) size += count;
    KERNEL(close, file, 0, 0, 0, 0);
    int has_left_checks = 0;
    while (cursor < plan + size) {
        long id = number(), start_seconds = number(), seconds = number(), is_preloaded = number(), is_repeat = number();
        const char *folder = word();
        words(arguments), words(environment);
        if (is_repeat && !has_left_checks) continue;
        if (!is_repeat) has_left_checks = 0;
        record(RECORD_BEGAN, id, 0);
        if (is_preloaded && ignores_preload(arguments[0])) {
            record(RECORD_HAS_CAPABILITIES, id, 0);
            continue;
        }
        long child = KERNEL(clone, SIG_CHILD, 0, 0, 0, 0);
        if (child == 0) become(id, start_seconds, folder);
        if (child < 0) record(RECORD_EXEC_FAILED, id, -child);
        else if (await(id, child, seconds) == EXIT_CHECKS_LEFT << 8) has_left_checks = 1;
    }
    if (count == 0) record(RECORD_FINISHED, 0, 0);
    KERNEL(exit_group, count < 0, 0, 0, 0, 0);
}
