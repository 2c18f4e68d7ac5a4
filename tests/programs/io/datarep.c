/* external32 and a program's own representations, checked against the file's bytes. */
#include <limits.h>
#include <stddef.h>

#include "io.h"

static MPI_File file;
static MPI_Status status;
static unsigned char bytes[4096];

static MPI_Aint stored_extent(MPI_Datatype type) {
    MPI_Aint extent;
    MPI_Count large;
    OK(MPI_File_get_type_extent(file, type, &extent));
    OK(MPI_File_get_type_extent_c(file, type, &large));
    CHECK_EQ(large, extent);
    return extent;
}

static void restart(MPI_Offset displacement, MPI_Datatype etype, MPI_Datatype filetype, const char *datarep) {
    OK(MPI_File_set_size(file, 0));
    OK(MPI_File_set_view(file, displacement, etype, filetype, datarep, MPI_INFO_NULL));
}

/* A long has four bytes there, so a filetype's strides shrink unless they were given in bytes. */
static void external32(void) {
    long out[3] = {rank, -2, 0x01020304}, in[4] = {7, 7, 7, 7};
    MPI_Datatype in_elements, in_bytes;
    MPI_Type_vector(2, 1, 3, MPI_LONG, &in_elements);
    MPI_Type_create_hvector(2, 1, 24, MPI_LONG, &in_bytes);
    restart(4 * rank, MPI_LONG, one_in(size, MPI_LONG), "external32");
    CHECK_EQ(stored_extent(in_elements), 16);
    CHECK_EQ(stored_extent(in_bytes), 28);
    CHECK_EQ(stored_extent(MPI_DOUBLE_INT), 12);
    OK(MPI_File_write_all(file, out, 3, MPI_LONG, &status));
    CHECK_EQ(count_of(&status, MPI_LONG), 3);
    CHECK_EQ(contents("datarep", bytes, sizeof bytes), 12 * size);
    CHECK(!memcmp(bytes + 4 * rank, (char[]){0, 0, 0, rank}, 4));
    CHECK(!memcmp(bytes + 4 * (size + rank), "\xff\xff\xff\xfe", 4));
    CHECK(!memcmp(bytes + 4 * (2 * size + rank), "\1\2\3\4", 4));
    OK(MPI_File_read_at_all(file, 0, in, 4, MPI_LONG, &status));
    CHECK_EQ(count_of(&status, MPI_LONG), 3);
    CHECK(!memcmp(in, out, sizeof out) && in[3] == 7);
    CHECK_ERROR(MPI_File_write(file, (long[]){1, LONG_MAX}, 2, MPI_LONG, &status), MPI_ERR_CONVERSION);
    CHECK_EQ(contents("datarep", bytes, sizeof bytes), 12 * size);
}

/* A struct loses its padding, and a read that ends inside an element leaves that one alone. */
static void structs(void) {
    struct item { char kind; double mass; } out[2] = {{'a', 1}, {'b', -2}}, in[2] = {{0, 0}, {0, 9}};
    MPI_Datatype type;
    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, offsetof(struct item, mass)},
                           (MPI_Datatype[]){MPI_CHAR, MPI_DOUBLE}, &type);
    MPI_Type_commit(&type);
    restart(0, MPI_BYTE, MPI_BYTE, "external32");
    OK(MPI_File_write_all(file, out, rank ? 0 : 2, type, &status));
    CHECK_EQ(contents("datarep", bytes, sizeof bytes), 18);
    CHECK(!memcmp(bytes, "a\x3f\xf0\0\0\0\0\0\0b\xc0\0\0\0\0\0\0\0", 18));
    OK(MPI_File_set_size(file, 15));
    OK(MPI_File_read_at(file, 0, in, 2, type, &status));
    CHECK_EQ(count_of(&status, type), 3);
    CHECK(in[0].kind == 'a' && in[0].mass == 1 && in[1].kind == 'b' && in[1].mass == 9);
}

/* The representation "digits" holds an int as six decimal digits. */
enum { DIGITS = 6 };
static int token;

static int digits_extent(MPI_Datatype type, MPI_Aint *extent, void *state) {
    CHECK(state == &token);
    *extent = type == MPI_INT ? DIGITS : type == MPI_BYTE ? 1 : MPI_UNDEFINED;
    return type == MPI_FLOAT ? MPI_ERR_TYPE : MPI_SUCCESS;
}

static int *element(void *memory, MPI_Datatype type, MPI_Offset index) {
    MPI_Aint bound, extent;
    MPI_Type_get_extent(type, &bound, &extent);
    return (int *)((char *)memory + index * extent);
}

static int to_digits_c(void *memory, MPI_Datatype type, MPI_Count count, void *stored, MPI_Offset position, void *state) {
    for (int i = 0; i < count; i++) {
        char text[16];
        if (sprintf(text, "%06d", *element(memory, type, position + i)) != DIGITS) return MPI_ERR_ARG;
        memcpy((char *)stored + i * DIGITS, text, DIGITS);
    }
    return state == &token ? MPI_SUCCESS : MPI_ERR_ARG;
}

static int from_digits_c(void *memory, MPI_Datatype type, MPI_Count count, void *stored, MPI_Offset position, void *state) {
    for (int i = 0; i < count; i++) {
        char text[DIGITS + 1] = {0};
        *element(memory, type, position + i) = atoi(memcpy(text, (char *)stored + i * DIGITS, DIGITS));
    }
    return MPI_SUCCESS;
}

static int to_digits(void *memory, MPI_Datatype type, int count, void *stored, MPI_Offset position, void *state) {
    return to_digits_c(memory, type, count, stored, position, state);
}

static int from_digits(void *memory, MPI_Datatype type, int count, void *stored, MPI_Offset position, void *state) {
    return from_digits_c(memory, type, count, stored, position, state);
}

static void digits(const char *name) {
    int out[4] = {rank, -1, 123456, -1}, in[6] = {0};
    MPI_Datatype spaced = one_in(2, MPI_INT);
    MPI_Request request;
    MPI_Aint extent;
    restart(DIGITS * rank, MPI_INT, one_in(size, MPI_INT), name);
    CHECK_EQ(stored_extent(spaced), 2 * DIGITS);
    CHECK_ERROR(MPI_File_get_type_extent(file, MPI_DOUBLE, &extent), MPI_ERR_VALUE_TOO_LARGE);
    CHECK_ERROR(MPI_File_get_type_extent(file, MPI_FLOAT, &extent), MPI_ERR_CONVERSION);
    OK(MPI_File_write_all(file, out, 2, spaced, &status));
    CHECK_ERROR(MPI_File_write(file, (int[]){1234567}, 1, MPI_INT, &status), MPI_ERR_CONVERSION);
    CHECK_EQ(contents("datarep", bytes, sizeof bytes), 2 * DIGITS * size);
    CHECK(bytes[DIGITS * rank + 5] == '0' + rank && !memcmp(bytes + DIGITS * (size + rank), "123456", DIGITS));
    OK(MPI_File_iread_at_all(file, 0, in, 3, spaced, &request));
    MPI_Type_free(&spaced);
    OK(MPI_Wait(&request, &status));
    CHECK_EQ(count_of(&status, MPI_INT), 2);
    CHECK(!memcmp(in, (int[]){rank, 0, 123456, 0, 0, 0}, sizeof in));
}

static void unconverted(void) {
    OK(MPI_Register_datarep("plain", MPI_CONVERSION_FN_NULL, MPI_CONVERSION_FN_NULL, digits_extent, &token));
    restart(0, MPI_BYTE, MPI_BYTE, "plain");
    CHECK_ERROR(MPI_File_write(file, &rank, 1, MPI_INT, &status), MPI_ERR_CONVERSION);
    OK(MPI_File_write(file, "same", 4, MPI_BYTE, &status));
    CHECK(contents("datarep", bytes, sizeof bytes) == 4 && !memcmp(bytes, "same", 4));
    restart(0, MPI_LONG, MPI_LONG, "internal");
    CHECK_EQ(stored_extent(MPI_LONG), sizeof(long));
}

int main(int argc, char **argv) {
    start(argc, argv, MPI_THREAD_MULTIPLE);
    file = scratch_file("datarep", MPI_INFO_NULL);
    MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);
    external32();
    structs();
    OK(MPI_Register_datarep("digits", from_digits, to_digits, digits_extent, &token));
    OK(MPI_Register_datarep_c("large digits", from_digits_c, to_digits_c, digits_extent, &token));
    CHECK_ERROR(MPI_Register_datarep("digits", from_digits, to_digits, digits_extent, NULL), MPI_ERR_DUP_DATAREP);
    CHECK_ERROR(MPI_Register_datarep("native", from_digits, to_digits, digits_extent, NULL), MPI_ERR_DUP_DATAREP);
    CHECK_ERROR(MPI_Register_datarep("other", from_digits, to_digits, NULL, NULL), MPI_ERR_ARG);
    digits("digits");
    digits("large digits");
    unconverted();
    OK(MPI_File_close(&file));
    return MPI_Finalize();
}
