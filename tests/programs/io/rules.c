/* Access modes, sizes, pointers, hints, error handlers and bad arguments, on two or more ranks. */
#include "io.h"

static MPI_File file;
static MPI_Status status;
static int numbers[8] = {1, 2, 3, 4, 5, 6, 7, 8};

static int open_as(const char *name, int amode) { return MPI_File_open(WORLD, name, amode, MPI_INFO_NULL, &file); }

static MPI_Offset asked(int (*query)(MPI_File, MPI_Offset *)) {
    MPI_Offset answer;
    OK(query(file, &answer));
    MPI_Barrier(WORLD);
    return answer;
}

static void opening(void) {
    char long_name[5000] = {0};
    memset(long_name, 'x', sizeof long_name - 1);
    CHECK_ERROR(open_as("missing", MPI_MODE_RDONLY), MPI_ERR_NO_SUCH_FILE);
    CHECK(file == MPI_FILE_NULL);
    CHECK_ERROR(open_as("no/folder", MPI_MODE_CREATE | MPI_MODE_RDWR), MPI_ERR_NO_SUCH_FILE);
    CHECK_ERROR(open_as(long_name, MPI_MODE_RDONLY), MPI_ERR_BAD_FILE);
    CHECK_ERROR(open_as(".", MPI_MODE_RDONLY), MPI_ERR_BAD_FILE);
    CHECK_ERROR(open_as(NULL, MPI_MODE_RDONLY), MPI_ERR_ARG);
    CHECK_ERROR(MPI_File_open(MPI_COMM_NULL, "a", MPI_MODE_RDONLY, MPI_INFO_NULL, &file), MPI_ERR_COMM);
    CHECK_ERROR(MPI_File_delete("missing", MPI_INFO_NULL), MPI_ERR_NO_SUCH_FILE);
    const int bad[] = {0, MPI_MODE_RDONLY | MPI_MODE_RDWR, MPI_MODE_RDONLY | MPI_MODE_CREATE,
                       MPI_MODE_RDWR | MPI_MODE_SEQUENTIAL, MPI_MODE_RDWR | MPI_MODE_NOCHECK};
    for (int i = 0; i < COUNT_OF(bad); i++) CHECK_ERROR(open_as("a", rank ? bad[i] : MPI_MODE_RDWR), MPI_ERR_AMODE);
    CHECK_ERROR(open_as("a", rank ? MPI_MODE_RDWR : MPI_MODE_RDONLY), MPI_ERR_NOT_SAME);

    int amode = MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_WRONLY | MPI_MODE_UNIQUE_OPEN, found;
    MPI_Group group, world;
    OK(open_as("ufs:a", amode));
    OK(MPI_File_get_amode(file, &found));
    CHECK_EQ(found, amode);
    OK(MPI_File_get_group(file, &group));
    MPI_Comm_group(WORLD, &world);
    MPI_Group_compare(group, world, &found);
    CHECK_EQ(found, MPI_IDENT);
    CHECK(MPI_File_f2c(MPI_File_c2f(file)) == file && MPI_File_fromint(MPI_File_toint(file)) == file);
    OK(MPI_File_write_at_all(file, 0, numbers, rank ? 0 : 8, MPI_INT, &status));
    CHECK_ERROR(MPI_File_read(file, numbers, 1, MPI_INT, &status), MPI_ERR_ACCESS);
    MPI_File stale = file;
    OK(MPI_File_close(&file));
    CHECK_ERROR(MPI_File_sync(stale), MPI_ERR_FILE);
    CHECK_ERROR(MPI_File_close(&file), MPI_ERR_FILE);
    CHECK_ERROR(open_as("a", amode), MPI_ERR_FILE_EXISTS);
    /* One rank's failure is everyone's, and deletes nothing. */
    CHECK_ERROR(open_as(rank ? "missing" : "a", MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE), MPI_ERR_NO_SUCH_FILE);

    OK(open_as("a", MPI_MODE_RDONLY | MPI_MODE_APPEND));
    CHECK_EQ(asked(MPI_File_get_position), sizeof numbers);
    CHECK_EQ(asked(MPI_File_get_position_shared), sizeof numbers);
    CHECK_ERROR(MPI_File_write(file, numbers, 1, MPI_INT, &status), MPI_ERR_READ_ONLY);
    CHECK_EQ(count_of(&status, MPI_INT), 0);
    CHECK_ERROR(MPI_File_set_size(file, 0), MPI_ERR_READ_ONLY);
}

/* Only a file that is not written may have a view that overlaps itself, and none may go backwards. */
static void tangled_views(void) {
    MPI_Datatype overlapping, backwards;
    int got[6] = {0};
    MPI_Type_indexed(3, (int[]){3, 1, 2}, (int[]){0, 1, 1}, MPI_INT, &overlapping);
    MPI_Type_vector(2, 1, -1, MPI_INT, &backwards);
    MPI_Type_commit(&overlapping);
    MPI_Type_commit(&backwards);
    CHECK_ERROR(MPI_File_set_view(file, 8, MPI_INT, backwards, "native", MPI_INFO_NULL), MPI_ERR_IO);
    OK(MPI_File_set_view(file, 0, MPI_INT, rank ? overlapping : MPI_INT, "native", MPI_INFO_NULL));
    OK(MPI_File_read_all(file, got, 6, MPI_INT, &status));
    CHECK(!memcmp(got, rank ? (int[]){1, 2, 3, 2, 2, 3} : numbers, sizeof got));
    OK(MPI_File_close(&file));
    OK(open_as("a", MPI_MODE_RDWR));
    CHECK_ERROR(MPI_File_set_view(file, 0, MPI_INT, rank ? overlapping : MPI_INT, "native", MPI_INFO_NULL), MPI_ERR_IO);
}

static void views(void) {
    MPI_Datatype empty, etype, filetype;
    MPI_Offset displacement;
    MPI_Aint bound, extent;
    char datarep[MPI_MAX_DATAREP_STRING];
    MPI_Type_contiguous(0, MPI_INT, &empty);
    CHECK_ERROR(MPI_File_set_view(file, 0, MPI_INT, empty, "native", MPI_INFO_NULL), MPI_ERR_TYPE);
    MPI_Type_commit(&empty);
    OK(MPI_File_set_view(file, 0, MPI_INT, empty, "native", MPI_INFO_NULL));
    OK(MPI_File_write_all(file, NULL, 0, MPI_INT, &status));
    CHECK_ERROR(MPI_File_write(file, numbers, 1, MPI_INT, &status), MPI_ERR_TYPE);
    CHECK_ERROR(MPI_File_set_view(file, 0, MPI_DOUBLE, MPI_INT, "native", MPI_INFO_NULL), MPI_ERR_TYPE);
    CHECK_ERROR(MPI_File_set_view(file, MPI_DISPLACEMENT_CURRENT, MPI_INT, MPI_INT, "native", MPI_INFO_NULL), MPI_ERR_ARG);
    CHECK_ERROR(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "odd", MPI_INFO_NULL), MPI_ERR_UNSUPPORTED_DATAREP);
    CHECK_ERROR(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, rank ? "native" : "external32", MPI_INFO_NULL), MPI_ERR_NOT_SAME);

    interleave(file);
    OK(MPI_File_get_view(file, &displacement, &etype, &filetype, datarep));
    MPI_Type_get_extent(filetype, &bound, &extent);
    CHECK(displacement == 4 * rank && etype == MPI_INT && extent == 4 * size && !strcmp(datarep, "native"));
    MPI_Type_free(&filetype);
    CHECK_ERROR(MPI_File_write(file, numbers, 3, MPI_BYTE, &status), MPI_ERR_TYPE);
    CHECK_ERROR(MPI_File_write(file, numbers, -1, MPI_INT, &status), MPI_ERR_COUNT);
    CHECK_ERROR(MPI_File_write(file, NULL, 1, MPI_INT, &status), MPI_ERR_BUFFER);
    const MPI_Offset outside[] = {-1, INT64_MAX, INT64_MAX / 4 - 1};
    for (int i = 0; i < COUNT_OF(outside); i++)
        CHECK_ERROR(MPI_File_write_at(file, outside[i], numbers, 1, MPI_INT, &status), MPI_ERR_ARG);
    CHECK_EQ(asked(MPI_File_get_position), 0);
}

/* A rank whose arguments are bad does not leave the others waiting. */
static void collectives(void) {
    MPI_Request request;
    int count = rank == 0 ? -1 : 1, expected = rank == 0 ? MPI_ERR_COUNT : MPI_SUCCESS;
    CHECK_ERROR(MPI_File_read_all(file, numbers, count, MPI_INT, &status), expected);
    CHECK_ERROR(MPI_File_read_ordered(file, numbers, count, MPI_INT, &status), expected);
    CHECK_ERROR(MPI_File_iread_all(file, numbers, count, MPI_INT, &request), expected);
    if (rank) OK(MPI_Wait(&request, &status));
    CHECK_ERROR(MPI_File_read_all_end(file, numbers, &status), MPI_ERR_IO);
    OK(MPI_File_read_all_begin(file, numbers, 1, MPI_INT));
    CHECK_ERROR(MPI_File_read_all_begin(file, numbers, 1, MPI_INT), MPI_ERR_IO);
    CHECK_ERROR(MPI_File_write_all_end(file, numbers, &status), MPI_ERR_IO);
    OK(MPI_File_read_all_end(file, numbers, &status));
    CHECK_ERROR(MPI_File_set_size(file, rank), MPI_ERR_NOT_SAME);
    CHECK_ERROR(MPI_File_set_atomicity(file, rank), MPI_ERR_NOT_SAME);
    CHECK_ERROR(MPI_File_seek_shared(file, rank, MPI_SEEK_SET), MPI_ERR_NOT_SAME);
}

static void sizes_and_pointers(void) {
    CHECK_ERROR(MPI_File_set_size(file, -1), MPI_ERR_ARG);
    OK(MPI_File_preallocate(file, 0));
    OK(MPI_File_preallocate(file, 8));
    CHECK_EQ(asked(MPI_File_get_size), sizeof numbers);
    OK(MPI_File_preallocate(file, 1000));
    CHECK_EQ(asked(MPI_File_get_size), 1000);
    OK(MPI_File_set_size(file, 102));
    OK(MPI_File_set_view(file, 20, MPI_INT, MPI_INT, "native", MPI_INFO_NULL));
    int (*seek[])(MPI_File, MPI_Offset, int) = {MPI_File_seek, MPI_File_seek_shared};
    int (*position[])(MPI_File, MPI_Offset *) = {MPI_File_get_position, MPI_File_get_position_shared};
    for (int i = 0; i < 2; i++) {
        OK(seek[i](file, -1, MPI_SEEK_END));
        CHECK_EQ(asked(position[i]), 20);
        OK(seek[i](file, 7, MPI_SEEK_SET));
        OK(seek[i](file, -2, MPI_SEEK_CUR));
        CHECK_ERROR(seek[i](file, -6, MPI_SEEK_CUR), MPI_ERR_ARG);
        CHECK_ERROR(seek[i](file, 0, 0), MPI_ERR_ARG);
        CHECK_EQ(asked(position[i]), 5);
    }
    OK(MPI_File_close(&file));
    if (rank == 0) OK(MPI_File_delete("a", MPI_INFO_NULL));
}

static void sequential(void) {
    char text[64];
    OK(open_as("log", MPI_MODE_CREATE | MPI_MODE_WRONLY | MPI_MODE_SEQUENTIAL | MPI_MODE_DELETE_ON_CLOSE));
    CHECK_ERROR(MPI_File_write(file, "a", 1, MPI_CHAR, &status), MPI_ERR_UNSUPPORTED_OPERATION);
    CHECK_ERROR(MPI_File_seek_shared(file, 0, MPI_SEEK_SET), MPI_ERR_UNSUPPORTED_OPERATION);
    OK(MPI_File_write_shared(file, "a", 1, MPI_CHAR, &status));
    OK(MPI_File_set_view(file, MPI_DISPLACEMENT_CURRENT, MPI_CHAR, MPI_CHAR, "native", MPI_INFO_NULL));
    OK(MPI_File_write_ordered(file, &"0123456789"[rank], 1, MPI_CHAR, &status));
    CHECK_EQ(contents("log", text, sizeof text), 2 * size);
    CHECK(!memcmp(text, "aaaaaaaaaa", size) && !memcmp(text + size, "0123456789", size));
    /* The file is found for deletion from another folder too. */
    int here = open(".", O_RDONLY);
    CHECK(chdir("/") == 0);
    OK(MPI_File_close(&file));
    CHECK(fchdir(here) == 0 && access("log", F_OK) != 0);
}

static void check_hint(const char *key, const char *expected) {
    MPI_Info info;
    char value[64];
    int room = sizeof value, found;
    OK(MPI_File_get_info(file, &info));
    MPI_Info_get_string(info, key, &room, value, &found);
    CHECK(expected ? found && !strcmp(value, expected) : !found);
    MPI_Info_free(&info);
}

static void hints(void) {
    MPI_Info info;
    struct stat about;
    MPI_Info_create(&info);
    MPI_Info_set(info, "file_perm", "0600");
    MPI_Info_set(info, "cb_buffer_size", rank ? "1000" : "4096");
    MPI_Info_set(info, "romio_ds_write", rank ? "disable" : "enable");
    MPI_Info_set(info, "unheard_of", "yes");
    file = scratch_file("hinted", info);
    CHECK(stat("hinted", &about) == 0 && (about.st_mode & 0777) == 0600);
    check_hint("unheard_of", NULL);
    check_hint("romio_ds_write", "enable");
    check_hint("filename", "hinted");
    MPI_Info_set(info, "cb_buffer_size", "plenty");
    MPI_Info_set(info, "cb_nodes", "1");
    MPI_Info_set(info, "collective_buffering", "false");
    OK(MPI_File_set_info(file, info));
    check_hint("cb_buffer_size", "4096");
    check_hint("cb_nodes", "1");
    check_hint("collective_buffering", "false");
    OK(MPI_File_close(&file));
    MPI_Info_free(&info);
}

static MPI_File blamed;
static int heard;
static void listen(MPI_File *handle, int *code, ...) { blamed = *handle, heard = *code; }

static void handlers(void) {
    MPI_Errhandler handler, found;
    OK(MPI_File_get_errhandler(MPI_FILE_NULL, &found));
    CHECK(found == MPI_ERRORS_RETURN);
    OK(MPI_File_create_errhandler(listen, &handler));
    OK(MPI_File_set_errhandler(MPI_FILE_NULL, handler));
    open_as("missing", MPI_MODE_RDONLY);
    CHECK(blamed == MPI_FILE_NULL && heard == MPI_ERR_NO_SUCH_FILE);
    OK(open_as("/dev/full", MPI_MODE_WRONLY));
    OK(MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL));
    OK(MPI_File_get_errhandler(file, &found));
    CHECK(found == handler);
    OK(MPI_File_call_errhandler(file, MPI_ERR_QUOTA));
    CHECK(blamed == file && heard == MPI_ERR_QUOTA);
    MPI_Request request;
    OK(MPI_File_iwrite(file, numbers, 1, MPI_INT, &request));
    CHECK_ERROR(MPI_Wait(&request, &status), MPI_ERR_NO_SPACE);
    CHECK(blamed == file && heard == MPI_ERR_NO_SPACE);
    OK(MPI_File_close(&file));
}

int main(int argc, char **argv) {
    start(argc, argv, MPI_THREAD_SINGLE);
    opening();
    tangled_views();
    views();
    collectives();
    sizes_and_pointers();
    sequential();
    hints();
    handlers();
    return MPI_Finalize();
}
