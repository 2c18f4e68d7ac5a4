/* An io component that serves names which start with "lossy:". It takes every write, and then
 * reports once that it could not save them, as a kernel does. */
#include <errno.h>
#include <ferry/plugin.h>
#include <string.h>

static int unreported;

static int read_file(void *state, uint64_t offset, void *out, size_t len, size_t *filled) { return EIO; }
static int write_file(void *state, uint64_t offset, const void *bytes, size_t len) { return unreported = EDQUOT, 0; }
static int size_file(void *state, uint64_t *size) { return *size = 0; }
static int resize_file(void *state, uint64_t size) { return EROFS; }
static int lock_file(void *state, uint64_t offset, uint64_t len, uint32_t lock) { return ENOLCK; }
static int close_file(void *state, bool removed) { return 0; }

static int sync_file(void *state) {
    int error = unreported;
    unreported = 0;
    return error;
}

static bool serves(void *state, const char *name) { return !strncmp(name, "lossy:", 6); }
static int remove_file(void *state, const char *name) { return EACCES; }

static int open_file(void *state, const char *name, const struct ferry_file_options *options, struct ferry_file *file) {
    *file = (struct ferry_file){NULL, read_file, write_file, size_file, resize_file, resize_file, sync_file, lock_file, close_file};
    return 0;
}

static void *open_component(const struct ferry_host *host) { return &unreported; }
static void close_component(void *state) {}

static const struct ferry_io table = {serves, open_file, remove_file};

static const struct ferry_component component = {
    FERRY_COMPONENT_HEADER, .framework = "io",      .name = "lossy",          .about = "Loses data",
    .priority = 90,         .open = open_component, .close = close_component, .table = &table,
    .table_size = sizeof table};

const struct ferry_component *ferry_plugin_component(size_t index) { return index ? NULL : &component; }
