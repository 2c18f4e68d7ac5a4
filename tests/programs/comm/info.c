/* Info objects, and user error classes: both work before Init, after Finalize and from any thread. */
#include "check.h"
#include <pthread.h>

static const char *value_of(MPI_Info info, const char *key) {
    static _Thread_local char value[MPI_MAX_INFO_VAL + 1];
    int room = sizeof value, found;
    CHECK_EQ(MPI_Info_get_string(info, key, &room, value, &found), MPI_SUCCESS);
    return found ? value : "(none)";
}

static void *ordinary_use(void *unused) {
    MPI_Info info, copy;
    char text[MPI_MAX_INFO_KEY] = "#####";
    int count, found, room = 0;
    MPI_Info_create(&info);
    MPI_Info_set(info, "zebra", "1");
    MPI_Info_set(info, "Apple", "2");
    MPI_Info_set(info, "empty", "");
    MPI_Info_set(info, "zebra", "stripes");
    MPI_Info_dup(info, &copy);
    MPI_Info_delete(info, "zebra");
    MPI_Info_get_nkeys(info, &count);
    CHECK_EQ(count, 2);
    CHECK(!strcmp(value_of(info, "apple"), "(none)") && !strcmp(value_of(info, "empty"), ""));

    MPI_Info_get_string(copy, "zebra", &room, text, &found);
    CHECK(found && room == 8 && !strcmp(text, "#####"));
    room = 4;
    MPI_Info_get_string(copy, "zebra", &room, text, &found);
    CHECK(found && room == 8 && !memcmp(text, "str\0#", 5));
    MPI_Info_get(copy, "zebra", 2, text, &found);
    CHECK(found && !strcmp(text, "st"));
    MPI_Info_get_valuelen(copy, "zebra", &count, &found);
    CHECK(found && count == 7);
    MPI_Info_get_nthkey(copy, 0, text);
    CHECK(!strcmp(text, "zebra"));
    MPI_Info_get_nthkey(info, 1, text);
    CHECK(!strcmp(text, "empty"));
    MPI_Info_free(&info);
    MPI_Info_free(&copy);
    CHECK(info == MPI_INFO_NULL);
    return NULL;
}

static void *much_use(void *unused) {
    for (int i = 0; i < 500; i++) ordinary_use(NULL);
    return NULL;
}

static void bad_input(void) {
    MPI_Info info, environment = MPI_INFO_ENV;
    char text[MPI_MAX_INFO_VAL + 2] = {0};
    int count;
    memset(text, 'x', sizeof text - 1);
    MPI_Info_create(&info);
    CHECK_ERROR(MPI_Info_set(info, text, "v"), MPI_ERR_INFO_KEY);
    CHECK_ERROR(MPI_Info_set(info, "", "v"), MPI_ERR_INFO_KEY);
    CHECK_ERROR(MPI_Info_set(info, "k", text), MPI_ERR_INFO_VALUE);
    CHECK_ERROR(MPI_Info_delete(info, "k"), MPI_ERR_INFO_NOKEY);
    CHECK_ERROR(MPI_Info_get_nthkey(info, 0, text), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Info_get_nkeys(MPI_INFO_NULL, &count), MPI_ERR_INFO);
    CHECK_ERROR(MPI_Info_free(&environment), MPI_ERR_INFO);
    /* A value is bytes, as a file name is. */
    MPI_Info_set(info, "path", "caf\xe9");
    CHECK(!strcmp(value_of(info, "path"), "caf\xe9"));
    MPI_Info stale = info;
    MPI_Info_free(&info);
    CHECK_ERROR(MPI_Info_get_nkeys(stale, &count), MPI_ERR_INFO);
}

static int last_used_code(void) {
    int *code, found;
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_LASTUSEDCODE, &code, &found);
    return *code;
}

static void error_codes(int early_class) {
    int class, code, length;
    char text[MPI_MAX_ERROR_STRING + 2] = {0};
    CHECK_EQ(last_used_code(), early_class);
    MPI_Add_error_class(&class);
    MPI_Add_error_code(class, &code);
    CHECK(class > early_class && early_class > MPI_ERR_LASTCODE && last_used_code() >= class);
    CHECK(error_class(code) == class && error_class(class) == class);
    memset(text, 'x', sizeof text - 1);
    CHECK_ERROR(MPI_Add_error_string(code, text), MPI_ERR_ARG);
    MPI_Error_string(code, text, &length);
    CHECK_EQ(length, 0);
    MPI_Add_error_string(code, "first");
    MPI_Add_error_string(code, "the mesh is torn");
    MPI_Error_string(code, text, &length);
    CHECK(!strcmp(text, "the mesh is torn"));

    CHECK_ERROR(MPI_Add_error_string(MPI_ERR_TAG, "mine"), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Add_error_code(code, &length), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Remove_error_class(class), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Remove_error_code(code), MPI_ERR_ARG);
    CHECK_EQ(MPI_Remove_error_string(code), MPI_SUCCESS);
    CHECK_EQ(MPI_Remove_error_code(code), MPI_SUCCESS);
    CHECK_EQ(MPI_Remove_error_class(class), MPI_SUCCESS);
    CHECK_ERROR(MPI_Error_class(code, &length), MPI_ERR_ARG);
    CHECK_EQ(last_used_code(), early_class);
    MPI_Add_error_code(MPI_ERR_IO, &code);
    CHECK_EQ(error_class(code), MPI_ERR_IO);
}

int main(int argc, char **argv) {
    MPI_Info early;
    pthread_t thread;
    int class;
    MPI_Add_error_class(&class);
    MPI_Info_create_env(argc, argv, &early);
    CHECK(!strcmp(value_of(early, "argv"), "one two"));
    pthread_create(&thread, NULL, much_use, NULL);
    MPI_Init(&argc, &argv);
    much_use(NULL);
    pthread_join(thread, NULL);
    return_errors();
    CHECK(!strcmp(value_of(MPI_INFO_ENV, "command"), argv[0]));
    CHECK_EQ(atoi(value_of(MPI_INFO_ENV, "maxprocs")), world_size());
    MPI_Info_free(&early);
    MPI_Info_create_env(argc, argv, &early);
    CHECK(!strcmp(value_of(early, "maxprocs"), "(none)"));
    if (getenv("RAISE")) {
        MPI_Add_error_string(class, "the mesh is torn");
        MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
        MPI_Comm_call_errhandler(MPI_COMM_WORLD, class);
    }
    bad_input();
    error_codes(class);
    MPI_Finalize();
    ordinary_use(NULL);
    return MPI_Info_free(&early);
}
