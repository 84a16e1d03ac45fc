/* The body of every generated program, built once as a shared library. It binds each lazy import, opens the declared
 * plugins object by object in load order, and prints what the loader did:
 *
 *   dlopen <tab> ok|failed <tab> NAME <tab> ERROR
 *   unmet <tab> COUNT      the last COUNT names were alternatives, and none opened
 *   loaded <tab> REAL PATH
 *   done
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct object {
    int countdown;
    const char *name;
    /* These three are null unless the test generated the object. */
    void *(*open_plugin)(const char *, int);
    void (*call_imports)(void);
    const char *plugins;
};

static int visit(struct dl_phdr_info *info, size_t size, void *data) {
    struct object *object = data;
    (void)size;
    if (object->countdown-- > 0)
        return 0;
    object->name = info->dlpi_name;
    for (int i = 0; i < info->dlpi_phnum; i++) {
        if (info->dlpi_phdr[i].p_type != PT_NOTE)
            continue;
        /* Generated objects have one note to a segment. */
        const ElfW(Nhdr) *note = (const void *)(info->dlpi_addr + info->dlpi_phdr[i].p_vaddr);
        const char *owner = (const char *)(note + 1);
        if (strcmp(owner, "ORA") == 0) {
            const ElfW(Word) *offsets = (const void *)(owner + 4);
            object->open_plugin = (void *)(info->dlpi_addr + offsets[0]);
            object->call_imports = (void *)(info->dlpi_addr + offsets[1]);
        } else if (strcmp(owner, "FDO") == 0) {
            object->plugins = owner + 4;
        }
    }
    return 1;
}

/* Walks the list afresh each time, since dlopen makes it grow. */
static int nth_object(int n, struct object *object) {
    *object = (struct object){.countdown = n};
    return dl_iterate_phdr(visit, object);
}

/* The JSON is the test's own: it has no spaces and no escapes. */
static void open_plugins(const struct object *object) {
    static const char key[] = "\"soname\":[";
    for (const char *at = object->plugins; (at = strstr(at, key));) {
        at += strlen(key);
        char name[PATH_MAX];
        void *handle = NULL;
        int failed = 0;
        for (int length; sscanf(at, "\"%4095[^\"]\"%n", name, &length) == 1; at += length + (at[length] == ',')) {
            if ((handle = object->open_plugin(name, RTLD_NOW | RTLD_LOCAL))) {
                printf("dlopen\tok\t%s\t\n", name);
                break;
            }
            printf("dlopen\tfailed\t%s\t%s\n", name, dlerror());
            failed++;
        }
        if (!handle)
            printf("unmet\t%d\n", failed);
    }
}

static int report(void) {
    struct object object;
    for (int n = 0; nth_object(n, &object); n++)
        if (object.call_imports)
            object.call_imports();
    for (int n = 0; nth_object(n, &object); n++)
        if (object.open_plugin && object.plugins)
            open_plugins(&object);
    for (int n = 1; nth_object(n, &object); n++) {
        char path[PATH_MAX];
        if (object.call_imports)
            printf("loaded\t%s\n", realpath(object.name, path) ? path : object.name);
    }
    puts("done");
    return 0;
}

int __libc_start_main(int (*)(void), int, char **, void *, void *, void *, void *);

void oracle_start(long *stack) {
    __libc_start_main(report, (int)stack[0], (char **)(stack + 1), NULL, NULL, NULL, stack);
}
