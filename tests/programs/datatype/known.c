/* Known values: the named types, large counts, negative strides, MPI_BOTTOM, names and Fortran kinds. */
#include "check.h"
#include <complex.h>
#include <float.h>
#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <wchar.h>

static void check_extent(MPI_Datatype type, MPI_Aint expected_lb, MPI_Aint expected_extent) {
    MPI_Aint lb, extent;
    MPI_Type_get_extent(type, &lb, &extent);
    CHECK_EQ(lb, expected_lb);
    CHECK_EQ(extent, expected_extent);
}

static void check_name(MPI_Datatype type, const char *expected) {
    char name[MPI_MAX_OBJECT_NAME];
    int len;
    MPI_Type_get_name(type, name, &len);
    CHECK(!strcmp(name, expected) && len == (int)strlen(expected));
}

static int size_of(MPI_Datatype type) {
    int size;
    MPI_Type_size(type, &size);
    return size;
}

#define BASIC(type, c, external) {type, #type, sizeof(c), sizeof(c), _Alignof(c), external}
#define PAIR(type, v, i, external) {type, #type, sizeof(v) + sizeof(i), sizeof(struct { v a; i b; }), _Alignof(struct { v a; i b; }), external}

static void named_types(void) {
    const struct { MPI_Datatype type; const char *name; int size, extent, alignment, external; } types[] = {
        BASIC(MPI_AINT, MPI_Aint, 8), BASIC(MPI_COUNT, MPI_Count, 8), BASIC(MPI_OFFSET, MPI_Offset, 8),
        BASIC(MPI_PACKED, char, 1), BASIC(MPI_BYTE, char, 1), BASIC(MPI_CHAR, char, 1),
        BASIC(MPI_SIGNED_CHAR, char, 1), BASIC(MPI_UNSIGNED_CHAR, char, 1), BASIC(MPI_WCHAR, wchar_t, 2),
        BASIC(MPI_SHORT, short, 2), BASIC(MPI_UNSIGNED_SHORT, short, 2), BASIC(MPI_INT, int, 4),
        BASIC(MPI_UNSIGNED, int, 4), BASIC(MPI_LONG, long, 4), BASIC(MPI_UNSIGNED_LONG, long, 4),
        BASIC(MPI_LONG_LONG_INT, long long, 8), BASIC(MPI_UNSIGNED_LONG_LONG, long long, 8),
        BASIC(MPI_FLOAT, float, 4), BASIC(MPI_DOUBLE, double, 8), BASIC(MPI_LONG_DOUBLE, long double, 16),
        BASIC(MPI_C_COMPLEX, float complex, 8), BASIC(MPI_C_DOUBLE_COMPLEX, double complex, 16),
        BASIC(MPI_C_LONG_DOUBLE_COMPLEX, long double complex, 32), BASIC(MPI_C_BOOL, bool, 1),
        BASIC(MPI_CXX_FLOAT_COMPLEX, float complex, 8), BASIC(MPI_CXX_DOUBLE_COMPLEX, double complex, 16),
        BASIC(MPI_CXX_LONG_DOUBLE_COMPLEX, long double complex, 32), BASIC(MPI_CXX_BOOL, bool, 1),
        BASIC(MPI_INT8_T, int8_t, 1), BASIC(MPI_INT16_T, int16_t, 2), BASIC(MPI_INT32_T, int32_t, 4),
        BASIC(MPI_INT64_T, int64_t, 8), BASIC(MPI_UINT8_T, int8_t, 1), BASIC(MPI_UINT16_T, int16_t, 2),
        BASIC(MPI_UINT32_T, int32_t, 4), BASIC(MPI_UINT64_T, int64_t, 8), BASIC(MPI_CHARACTER, char, 1),
        BASIC(MPI_LOGICAL, int, 4), BASIC(MPI_INTEGER, int, 4), BASIC(MPI_REAL, float, 4),
        BASIC(MPI_DOUBLE_PRECISION, double, 8), BASIC(MPI_COMPLEX, float complex, 8),
        BASIC(MPI_DOUBLE_COMPLEX, double complex, 16), BASIC(MPI_LOGICAL1, int8_t, 1),
        BASIC(MPI_LOGICAL2, int16_t, 2), BASIC(MPI_LOGICAL4, int32_t, 4), BASIC(MPI_LOGICAL8, int64_t, 8),
        BASIC(MPI_LOGICAL16, __int128, 16), BASIC(MPI_INTEGER1, int8_t, 1), BASIC(MPI_INTEGER2, int16_t, 2),
        BASIC(MPI_INTEGER4, int32_t, 4), BASIC(MPI_INTEGER8, int64_t, 8), BASIC(MPI_INTEGER16, __int128, 16),
        BASIC(MPI_REAL2, int16_t, 2), BASIC(MPI_REAL4, float, 4), BASIC(MPI_REAL8, double, 8),
        BASIC(MPI_REAL16, _Float128, 16), BASIC(MPI_COMPLEX4, int16_t[2], 4), BASIC(MPI_COMPLEX8, float[2], 8),
        BASIC(MPI_COMPLEX16, double[2], 16), BASIC(MPI_COMPLEX32, _Float128[2], 32),
        PAIR(MPI_FLOAT_INT, float, int, 8), PAIR(MPI_DOUBLE_INT, double, int, 12), PAIR(MPI_LONG_INT, long, int, 8),
        PAIR(MPI_2INT, int, int, 8), PAIR(MPI_SHORT_INT, short, int, 6),
        PAIR(MPI_LONG_DOUBLE_INT, long double, int, 20), PAIR(MPI_2REAL, float, float, 8),
        PAIR(MPI_2DOUBLE_PRECISION, double, double, 16), PAIR(MPI_2INTEGER, int, int, 8),
    };
    for (int i = 0; i < COUNT_OF(types); i++) {
        MPI_Datatype type = types[i].type, padded;
        check_name(type, types[i].name);
        CHECK_EQ(size_of(type), types[i].size);
        check_extent(type, 0, types[i].extent);
        MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, types[i].extent}, (MPI_Datatype[]){type, MPI_CHAR}, &padded);
        check_extent(padded, 0, types[i].extent + types[i].alignment);
        MPI_Type_free(&padded);

        /* A small value goes through external32 and back, and nothing beside either buffer changes. */
        unsigned char wire[33] = {0}, again[33], value[33];
        MPI_Aint size, position = 0;
        MPI_Pack_external_size("external32", 1, type, &size);
        CHECK_EQ(size, types[i].external);
        wire[0] = 0x3F, wire[size] = 0xA5;
        memset(again, 0xA5, sizeof again), memset(value, 0xA5, sizeof value);
        MPI_Unpack_external("external32", wire, size, &position, value, 1, type);
        position = 0;
        MPI_Pack_external("external32", value, 1, type, again, sizeof again, &position);
        CHECK(position == size && value[types[i].extent] == 0xA5 && !memcmp(wire, again, size + 1));
    }
    unsigned char wire[16];
    MPI_Pack_external("external32", &(long double){1}, 1, MPI_LONG_DOUBLE, wire, 16, &(MPI_Aint){0});
    CHECK(!memcmp(wire, (unsigned char[16]){0x3F, 0xFF}, 16));
}

static void large_counts(void) {
    MPI_Datatype type, square;
    MPI_Count size;
    MPI_Status status;
    int narrow;
    MPI_Type_vector(3, INT_MAX, INT_MAX, MPI_BYTE, &type);
    MPI_Type_commit(&type);
    MPI_Type_size_c(type, &size);
    CHECK_EQ(size, 6442450941);
    CHECK_EQ(size_of(type), MPI_UNDEFINED);
    MPI_Pack_size(1, type, MPI_COMM_WORLD, &narrow);
    CHECK_EQ(narrow, MPI_UNDEFINED);
    MPI_Pack_size_c(2, type, MPI_COMM_WORLD, &size);
    CHECK_EQ(size, 2 * 6442450941);
    MPI_Status_set_elements_c(&status, type, 3 * 6442450941 + 5);
    MPI_Get_elements(&status, type, &narrow);
    MPI_Get_elements_x(&status, type, &size);
    CHECK(narrow == MPI_UNDEFINED && size == 3 * 6442450941 + 5);
    MPI_Type_free(&type);

    /* 2^58 scattered elements take no more memory than two loops. */
    MPI_Type_vector(1 << 29, 1, 2, MPI_CHAR, &type);
    MPI_Type_vector(1 << 29, 1, 3, type, &square);
    MPI_Type_commit(&square);
    MPI_Type_size_x(square, &size);
    CHECK_EQ(size, 1LL << 58);
    MPI_Type_free(&type), MPI_Type_free(&square);
}

static void negative_stride(void) {
    int a[64], got[64];
    MPI_Datatype type;
    for (int i = 0; i < 64; i++) a[i] = i;
    MPI_Type_vector(64, 1, -1, MPI_INT, &type);
    MPI_Type_commit(&type);
    check_extent(type, -252, 256);
    MPI_Sendrecv(&a[63], 1, type, 0, 0, got, 64, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    for (int i = 0; i < 64; i++) CHECK_EQ(got[i], 63 - i);
    MPI_Type_free(&type);
}

/* The receive's type is freed, and its handle used again, while the receive is pending. */
static void misaligned_parts_keep_their_padding(void) {
    MPI_Datatype inner, outer;
    MPI_Type_create_hvector(3, 4, 25, MPI_INT, &inner);
    check_extent(inner, 0, 68);
    MPI_Type_create_hvector(2, 3, 273, inner, &outer);
    check_extent(outer, 0, 480);
    MPI_Type_free(&inner), MPI_Type_free(&outer);
}

static void bottom(void) {
    static double far = 0;
    int near = 0;
    struct { int near; double far; } sent = {7, 2.5};
    MPI_Aint places[2];
    MPI_Datatype type, types[] = {MPI_INT, MPI_DOUBLE};
    MPI_Request request;
    MPI_Get_address(&near, &places[0]), MPI_Get_address(&far, &places[1]);
    MPI_Type_create_struct(2, (int[]){1, 1}, places, types, &type);
    MPI_Type_commit(&type);
    MPI_Irecv(MPI_BOTTOM, 1, type, 0, 0, MPI_COMM_SELF, &request);
    MPI_Type_free(&type);
    CHECK(type == MPI_DATATYPE_NULL);

    MPI_Get_address(&sent, &places[0]), MPI_Get_address(&sent.far, &places[1]);
    CHECK(MPI_Aint_diff(places[1], places[0]) == 8 && MPI_Aint_add(places[0], 8) == places[1]);
    MPI_Type_create_struct(2, (int[]){1, 1}, places, types, &type);
    MPI_Type_commit(&type);
    MPI_Send(MPI_BOTTOM, 1, type, 0, 0, MPI_COMM_SELF);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(near == 7 && far == 2.5);
    MPI_Type_free(&type);
}

static void names(void) {
    MPI_Datatype type, copy;
    char longest[300] = {0};
    MPI_Type_dup(MPI_INT, &type);
    check_name(type, "");
    MPI_Type_set_name(type, " row  ");
    check_name(type, " row");
    MPI_Type_dup(type, &copy);
    check_name(copy, "");
    MPI_Type_set_name(type, memset(longest, 'x', sizeof longest - 1));
    longest[MPI_MAX_OBJECT_NAME - 1] = 0;
    check_name(type, longest);
    check_name(MPI_DATATYPE_NULL, "MPI_DATATYPE_NULL");
    /* A duplicate of a committed type is committed. */
    MPI_Send(longest, 1, copy, MPI_PROC_NULL, 0, MPI_COMM_SELF);
    MPI_Type_free(&type), MPI_Type_free(&copy);
}

static void kinds(void) {
    MPI_Datatype type, again;
    const int ranges[][2] = {{2, 1}, {3, 2}, {9, 4}, {10, 8}, {38, 16}}, digits[][2] = {{6, 4}, {7, 8}, {33, 16}};
    for (int i = 0; i < COUNT_OF(ranges); i++) {
        MPI_Type_create_f90_integer(ranges[i][0], &type);
        MPI_Type_match_size(MPI_TYPECLASS_INTEGER, ranges[i][1], &again);
        CHECK(size_of(type) == ranges[i][1] && size_of(again) == ranges[i][1]);
    }
    for (int i = 0; i < COUNT_OF(digits); i++) {
        MPI_Type_create_f90_real(digits[i][0], MPI_UNDEFINED, &type);
        MPI_Type_create_f90_real(digits[i][0], MPI_UNDEFINED, &again);
        CHECK(type == again && size_of(type) == digits[i][1]);
        MPI_Type_create_f90_complex(digits[i][0], 1, &type);
        CHECK_EQ(size_of(type), 2 * digits[i][1]);
    }
    unsigned char wire[16];
    MPI_Type_create_f90_real(LDBL_DIG, LDBL_MAX_10_EXP - 1, &type);
    MPI_Pack_external("external32", &(long double){-2}, 1, type, wire, 16, &(MPI_Aint){0});
    CHECK(wire[0] == 0xC0 && wire[1] == 0 && wire[2] == 0);
    MPI_Type_match_size(MPI_TYPECLASS_REAL, 8, &type);
    MPI_Type_match_size(MPI_TYPECLASS_COMPLEX, 8, &again);
    CHECK(type == MPI_REAL8 && again == MPI_COMPLEX8);
    MPI_Type_get_value_index(MPI_DOUBLE, MPI_INT, &type);
    MPI_Type_get_value_index(MPI_INT, MPI_DOUBLE, &again);
    CHECK(type == MPI_DOUBLE_INT && again == MPI_DATATYPE_NULL);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    named_types(), large_counts(), negative_stride(), bottom(), names(), kinds();
    misaligned_parts_keep_their_padding();
    return MPI_Finalize();
}
