// A comgr 3 that misbehaves on request and pretends to translate SPIR-V. The real comgr, of either version, does the rest.
//
// An input asks for something by holding its name, so a kernel's name is enough. Workers get none of a test's
// variables, so FOLDER and REAL are given at compile time.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef uint64_t handle;
enum { KIND_BITCODE = 6, KIND_BYTES = 9, KIND_SPIRV = 21, TRANSLATE_SPIRV = 19 };

// Version 2's numbers, by version 3's.
static const int OLD_ACTIONS[] = {0, 1, 2, 4, 6, 7, 8, 9, 10, 11, 12, 13, 15, 16, 17, 18};
static const int OLD_LANGUAGES[] = {0, 1, 2, 4, 5};

static bool crashes, hangs, dawdles, has_spirv;

#define CALL_REAL(name, ...) ((int (*)())dlsym(dlopen(REAL, RTLD_NOW), "amd_comgr_" #name))(__VA_ARGS__)

static bool real_is_old(void) {
    size_t major, minor;
    CALL_REAL(get_version, &major, &minor);
    return major < 3;
}

static void note(const char *event) {
    FILE *events = fopen(FOLDER "/events", "a");
    fprintf(events, "%s %d\n", event, getpid());
    fclose(events);
}

void amd_comgr_get_version(size_t *major, size_t *minor) {
    *major = 3;
    *minor = 0;
}

int amd_comgr_create_data(int kind, handle *data) {
    has_spirv |= kind == KIND_SPIRV;
    return CALL_REAL(create_data, kind == KIND_SPIRV ? KIND_BYTES : kind, data);
}

int amd_comgr_set_data(handle data, size_t size, const char *bytes) {
#define ASKS(name) (memmem(bytes, size, name, sizeof name - 1) != NULL)
    crashes = ASKS("stand_in_crashes");
    hangs = ASKS("stand_in_hangs") || (ASKS("stand_in_stalls_once") && access(FOLDER "/events", F_OK) != 0);
    dawdles = ASKS("stand_in_dawdles");
    return CALL_REAL(set_data, data, size, bytes);
}

int amd_comgr_action_info_set_language(handle info, int language) {
    return CALL_REAL(action_info_set_language, info, real_is_old() ? OLD_LANGUAGES[language] : language);
}

int amd_comgr_action_info_set_device_lib_linking(handle info, bool links) {
    (void)info;
    if (links) note("linked-libraries");
    return 0;
}

static int give_prepared_bitcode(handle results) {
    static char bytes[1 << 20];
    FILE *file = fopen(FOLDER "/translated.bc", "r");
    size_t size = fread(bytes, 1, sizeof bytes, file);
    fclose(file);
    note("translated");
    handle data;
    return CALL_REAL(create_data, KIND_BITCODE, &data) || CALL_REAL(set_data, data, size, bytes) ||
           CALL_REAL(set_data_name, data, "translated.bc") || CALL_REAL(data_set_add, results, data);
}

int amd_comgr_do_action(int action, handle info, handle inputs, handle results) {
    if (action == TRANSLATE_SPIRV) return has_spirv ? give_prepared_bitcode(results) : 2;
    if (crashes) {
        fputs("the stand-in's last words\n", stderr);
        abort();
    }
    if (hangs) {
        fputs("the stand-in is stuck\n", stderr);
        note("hanging");
        sleep(600);
    }
    if (dawdles) usleep(1100 * 1000);
    return CALL_REAL(do_action, real_is_old() ? OLD_ACTIONS[action] : action, info, inputs, results);
}
