/* Control variables, enumerations and categories. It prints each variable's name, and chooses TCP. */
#include "check.h"

static MPI_T_cvar_handle handle_of(const char *name, MPI_Datatype type, int scope) {
    int index, count, its_scope;
    MPI_Datatype its_type;
    MPI_T_cvar_handle handle;
    CHECK(!MPI_T_cvar_get_index(name, &index));
    CHECK(!MPI_T_cvar_get_info(index, NULL, NULL, NULL, &its_type, NULL, NULL, NULL, NULL, &its_scope));
    CHECK(its_type == type && its_scope == scope);
    CHECK(!MPI_T_cvar_handle_alloc(index, NULL, &handle, &count));
    CHECK(type == MPI_CHAR ? count > 256 : count == 1);
    return handle;
}

/* Every variable can be found by its name, and is in exactly one category. */
static void list(void) {
    int count, categories, length, found, update;
    char name[128];
    CHECK(!MPI_T_cvar_get_num(&count) && !MPI_T_category_get_num(&categories) && !MPI_T_category_changed(&update));
    int *homes = calloc(count, sizeof *homes), *indices = malloc((count + categories) * sizeof *indices);
    for (int category = 0; category < categories; category++) {
        int controls, children;
        length = sizeof name;
        CHECK(!MPI_T_category_get_info(category, name, &length, NULL, NULL, &controls, NULL, &children));
        CHECK(!MPI_T_category_get_index(name, &found) && found == category);
        CHECK(!MPI_T_category_get_cvars(category, controls, indices));
        for (int i = 0; i < controls; i++) homes[indices[i]]++;
        CHECK(!MPI_T_category_get_categories(category, children, indices));
        for (int i = 0; i < children; i++) CHECK(indices[i] > category && indices[i] < categories);
        CHECK(strcmp(name, "btl") || children >= 3);
    }
    for (int index = 0; index < count; index++) {
        int help = 0, binding;
        length = sizeof name;
        CHECK(!MPI_T_cvar_get_info(index, name, &length, NULL, NULL, NULL, NULL, &help, &binding, NULL));
        CHECK(length == strlen(name) + 1 && help > 1 && binding == MPI_T_BIND_NO_OBJECT && homes[index] == 1);
        CHECK(!MPI_T_cvar_get_index(name, &found) && found == index);
        puts(name);
    }
    CHECK_EQ(MPI_T_cvar_get_info(count, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL), MPI_T_ERR_INVALID_INDEX);
    CHECK_EQ(MPI_T_category_get_cvars(-1, 1, indices), MPI_T_ERR_INVALID_INDEX);
    CHECK_EQ(MPI_T_cvar_get_index("nonesuch", &found), MPI_T_ERR_INVALID_NAME);
    CHECK_EQ(MPI_T_cvar_get_num(NULL), MPI_T_ERR_INVALID);
}

static void enumeration(void) {
    int index, items, value, length = 0;
    char name[8] = "xxxxxxx";
    MPI_T_enum choices;
    MPI_T_cvar_get_index("btl_shm_single_copy_mechanism", &index);
    MPI_T_cvar_get_info(index, NULL, NULL, NULL, NULL, &choices, NULL, NULL, NULL, NULL);
    CHECK(!MPI_T_enum_get_info(choices, &items, name, &length) && items == 2 && length == 30 && *name == 'x');
    length = 4;
    CHECK(!MPI_T_enum_get_item(choices, 1, &value, name, &length) && value == 1 && !memcmp(name, "non\0x", 5));
    CHECK_EQ(MPI_T_enum_get_item(choices, 2, &value, NULL, NULL), MPI_T_ERR_INVALID_INDEX);
    CHECK_EQ(MPI_T_enum_get_info(MPI_T_ENUM_NULL, &items, NULL, NULL), MPI_T_ERR_INVALID_HANDLE);
}

int main(int argc, char **argv) {
    int provided, number;
    unsigned long long size;
    static char text[4096];
    CHECK_EQ(MPI_T_cvar_get_num(&number), MPI_T_ERR_NOT_INITIALIZED);
    CHECK(!MPI_T_init_thread(MPI_THREAD_MULTIPLE, &provided) && provided == MPI_THREAD_MULTIPLE);
    CHECK(!MPI_T_init_thread(MPI_THREAD_SINGLE, &provided) && !MPI_T_finalize());
    list();
    enumeration();

    MPI_T_cvar_handle limit = handle_of("btl_tcp_eager_limit", MPI_UNSIGNED_LONG_LONG, MPI_T_SCOPE_ALL_EQ);
    MPI_T_cvar_handle transports = handle_of("btl", MPI_CHAR, MPI_T_SCOPE_ALL_EQ);
    MPI_T_cvar_handle spin = handle_of("mpi_spin_us", MPI_INT, MPI_T_SCOPE_ALL_EQ);
    MPI_T_cvar_handle handler = handle_of("mpi_initial_errhandler", MPI_INT, MPI_T_SCOPE_ALL_EQ);
    CHECK(!MPI_T_cvar_read(limit, &size) && size == 3 << 10);
    CHECK(!MPI_T_cvar_read(transports, text) && !strcmp(text, "shm"));
    CHECK(!MPI_T_cvar_write(transports, "tcp") && !MPI_T_cvar_read(transports, text) && !strcmp(text, "tcp"));
    CHECK_EQ(MPI_T_cvar_write(spin, &(int){-1}), MPI_T_ERR_INVALID);
    CHECK(!MPI_T_cvar_read(spin, &number) && number >= 0);
    CHECK_EQ(MPI_T_cvar_write(handler, &(int){3}), MPI_T_ERR_INVALID);
    CHECK(!MPI_T_cvar_write(handler, &(int){2}));
    CHECK_EQ(MPI_T_cvar_write(handle_of("plm", MPI_CHAR, MPI_T_SCOPE_READONLY), "ssh"), MPI_T_ERR_CVAR_SET_NEVER);

    MPI_Init(&argc, &argv);
    CHECK_ERROR(MPI_Bcast(&number, 1, MPI_INT, world_size(), MPI_COMM_WORLD), MPI_ERR_ROOT);
    CHECK_ERROR(MPI_T_cvar_write(spin, &number), MPI_T_ERR_CVAR_SET_NOT_NOW);
    MPI_T_cvar_handle stale = spin;
    CHECK(!MPI_T_cvar_handle_free(&spin) && spin == MPI_T_CVAR_HANDLE_NULL);
    CHECK_EQ(MPI_T_cvar_read(stale, &number), MPI_T_ERR_INVALID_HANDLE);
    MPI_Finalize();
    CHECK(!MPI_T_cvar_read(limit, &size) && !MPI_T_finalize());
    CHECK_EQ(MPI_T_finalize(), MPI_T_ERR_NOT_INITIALIZED);
    return 0;
}
