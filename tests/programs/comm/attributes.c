/* Keys, callbacks that call MPI, fail or change attributes, and the predefined attributes. */
#include "check.h"

#define VALUE(number) ((void *)(intptr_t)(number))

static intptr_t deleted[64];
static int deletions, failing;

static intptr_t value_of(MPI_Comm comm, int key) {
    void *value;
    int found;
    CHECK_EQ(MPI_Comm_get_attr(comm, key, &value, &found), MPI_SUCCESS);
    return found ? (intptr_t)value : -1;
}

static int add_state(MPI_Comm comm, int key, void *state, void *in, void *out, int *flag) {
    CHECK_EQ(value_of(comm, key), (intptr_t)in);
    *(void **)out = VALUE((intptr_t)in + (intptr_t)state);
    *flag = 1;
    return MPI_SUCCESS;
}

static int refuse_copy(MPI_Comm comm, int key, void *state, void *in, void *out, int *flag) {
    return MPI_ERR_NO_SPACE;
}

static int record(MPI_Comm comm, int key, void *value, void *state) {
    int size;
    CHECK_EQ(MPI_Comm_size(comm, &size), MPI_SUCCESS);
    if (failing) return MPI_ERR_QUOTA;
    deleted[deletions++] = (intptr_t)value;
    return MPI_SUCCESS;
}

static int delete_other(MPI_Comm comm, int key, void *value, void *other) {
    return MPI_Comm_delete_attr(comm, (int)(intptr_t)other);
}

static int set_other(MPI_Comm comm, int key, void *value, void *other) {
    return MPI_Comm_set_attr(comm, (int)(intptr_t)other, VALUE(77));
}

static int free_inner(MPI_Comm comm, int key, void *inner, void *state) {
    return MPI_Comm_free(inner);
}

static void copying(void) {
    int added, same, dropped;
    MPI_Comm first, second;
    MPI_Request request;
    MPI_Comm_create_keyval(add_state, record, &added, VALUE(10));
    MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, &same, NULL);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &dropped, NULL);
    MPI_Comm_dup(MPI_COMM_WORLD, &first);
    CHECK_EQ(value_of(first, added), -1);
    MPI_Comm_set_attr(first, added, VALUE(1));
    MPI_Comm_set_attr(first, added, VALUE(2));
    CHECK(deletions == 1 && deleted[0] == 1);
    MPI_Comm_set_attr(first, same, VALUE(3));
    MPI_Comm_set_attr(first, dropped, VALUE(4));

    /* The copy is of the moment of the call. */
    MPI_Comm_idup(first, &second, &request);
    MPI_Comm_set_attr(first, same, VALUE(5));
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_EQ(value_of(second, added), 12);
    CHECK_EQ(value_of(second, same), 3);
    CHECK_EQ(value_of(second, dropped), -1);

    /* A freed key serves the values that it still has. */
    int freed = added;
    MPI_Comm_free_keyval(&added);
    CHECK_EQ(added, MPI_KEYVAL_INVALID);
    CHECK_EQ(MPI_Comm_free_keyval(&(int){freed}), MPI_SUCCESS);
    MPI_Comm_free(&first);
    MPI_Comm_free(&second);
    CHECK(deletions == 3 && deleted[1] == 2 && deleted[2] == 12);
    CHECK_ERROR(MPI_Comm_set_attr(MPI_COMM_WORLD, freed, NULL), MPI_ERR_KEYVAL);
    CHECK_ERROR(MPI_Comm_free_keyval(&freed), MPI_ERR_KEYVAL);
}

static void failures(void) {
    int kept, refused;
    MPI_Comm comm, copy = MPI_COMM_NULL;
    MPI_Comm_create_keyval(MPI_COMM_DUP_FN, record, &kept, NULL);
    MPI_Comm_create_keyval(refuse_copy, MPI_COMM_NULL_DELETE_FN, &refused, NULL);
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_set_attr(comm, kept, VALUE(8));
    /* One rank's failure leaves the others neither waiting nor out of step. */
    if (world_rank() == 0) MPI_Comm_set_attr(comm, refused, NULL);
    deletions = 0;
    CHECK_ERROR(MPI_Comm_dup(comm, &copy), world_rank() == 0 ? MPI_ERR_NO_SPACE : MPI_SUCCESS);
    if (world_rank() != 0) MPI_Comm_free(&copy);
    CHECK(copy == MPI_COMM_NULL && deletions == 1);

    failing = 1;
    CHECK_ERROR(MPI_Comm_delete_attr(comm, kept), MPI_ERR_QUOTA);
    CHECK_ERROR(MPI_Comm_set_attr(comm, kept, VALUE(9)), MPI_ERR_QUOTA);
    CHECK_ERROR(MPI_Comm_free(&comm), MPI_ERR_QUOTA);
    CHECK_EQ(value_of(comm, kept), 8);
    failing = 0;
    CHECK_EQ(MPI_Comm_free(&comm), MPI_SUCCESS);
}

static void meddling(void) {
    int plain, deleter, setter, owner, itself;
    MPI_Comm comm, inner;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, record, &plain, NULL);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, delete_other, &deleter, VALUE(plain));
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, set_other, &setter, VALUE(plain));
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, free_inner, &owner, NULL);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, delete_other, &itself, VALUE(owner + 1));
    CHECK_EQ(itself, owner + 1);
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_dup(MPI_COMM_WORLD, &inner);
    MPI_Comm_set_attr(comm, setter, NULL);
    MPI_Comm_set_attr(comm, plain, VALUE(6));
    MPI_Comm_set_attr(comm, deleter, NULL);
    MPI_Comm_set_attr(comm, owner, &inner);
    MPI_Comm_set_attr(comm, itself, NULL);
    deletions = 0;
    CHECK_EQ(MPI_Comm_free(&comm), MPI_SUCCESS);
    CHECK(inner == MPI_COMM_NULL);
    CHECK(deletions == 2 && deleted[0] == 6 && deleted[1] == 77);
}

static int type_deleted(MPI_Datatype type, int key, void *value, void *state) {
    int size;
    MPI_Type_size(type, &size);
    *(int *)state += size;
    return MPI_SUCCESS;
}

static void datatypes(void) {
    static int sizes;
    int key, found;
    void *value;
    MPI_Datatype pair, copy;
    MPI_Type_create_keyval(MPI_TYPE_DUP_FN, type_deleted, &key, &sizes);
    MPI_Type_contiguous(2, MPI_INT, &pair);
    MPI_Type_set_attr(pair, key, VALUE(5));
    MPI_Type_set_attr(MPI_CHAR, key, VALUE(6));
    MPI_Type_dup(pair, &copy);
    MPI_Type_get_attr(copy, key, &value, &found);
    CHECK(found && value == VALUE(5));
    MPI_Type_get_attr(MPI_INT, key, &value, &found);
    CHECK(!found);
    MPI_Type_free(&pair);
    MPI_Type_free(&copy);
    MPI_Type_delete_attr(MPI_CHAR, key);
    CHECK_EQ(sizes, 4 * sizeof(int) + 1);
    CHECK_ERROR(MPI_Comm_set_attr(MPI_COMM_WORLD, key, NULL), MPI_ERR_KEYVAL);
    CHECK_ERROR(MPI_Comm_free_keyval(&key), MPI_ERR_KEYVAL);
    CHECK_ERROR(MPI_Type_get_attr(MPI_INT, MPI_TAG_UB, &value, &found), MPI_ERR_KEYVAL);
    CHECK_EQ(MPI_Type_free_keyval(&key), MPI_SUCCESS);
}

static void predefined_and_deprecated(void) {
    int key = MPI_TAG_UB, found;
    void *value;
    CHECK(*(int *)value_of(MPI_COMM_WORLD, MPI_TAG_UB) >= 32767);
    CHECK_EQ(*(int *)value_of(MPI_COMM_WORLD, MPI_IO), MPI_ANY_SOURCE);
    CHECK_EQ(*(int *)value_of(MPI_COMM_WORLD, MPI_HOST), MPI_PROC_NULL);
    CHECK_EQ(*(int *)value_of(MPI_COMM_WORLD, MPI_WTIME_IS_GLOBAL), 0);
    CHECK_EQ(*(int *)value_of(MPI_COMM_WORLD, MPI_APPNUM), 0);
    CHECK_EQ(*(int *)value_of(MPI_COMM_WORLD, MPI_LASTUSEDCODE), MPI_ERR_LASTCODE);
    CHECK_ERROR(MPI_Comm_set_attr(MPI_COMM_WORLD, key, NULL), MPI_ERR_KEYVAL);
    CHECK_ERROR(MPI_Comm_delete_attr(MPI_COMM_WORLD, key), MPI_ERR_KEYVAL);
    CHECK_ERROR(MPI_Comm_free_keyval(&key), MPI_ERR_KEYVAL);
    CHECK_ERROR(MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_KEYVAL_INVALID, &value, &found), MPI_ERR_KEYVAL);
    CHECK_ERROR(MPI_Comm_get_attr(MPI_COMM_WORLD, -5, &value, &found), MPI_ERR_KEYVAL);

    MPI_Keyval_create(MPI_DUP_FN, MPI_NULL_DELETE_FN, &key, NULL);
    MPI_Attr_put(MPI_COMM_WORLD, key, VALUE(3));
    MPI_Attr_get(MPI_COMM_WORLD, key, &value, &found);
    CHECK(found && value == VALUE(3));
    MPI_Attr_delete(MPI_COMM_WORLD, key);
    CHECK_EQ(value_of(MPI_COMM_WORLD, key), -1);
    CHECK_EQ(MPI_Keyval_free(&key), MPI_SUCCESS);
}

static int at_finalize(MPI_Comm comm, int key, void *value, void *state) {
    int finalized, size = world_size(), got;
    MPI_Finalized(&finalized);
    CHECK(!finalized);
    MPI_Sendrecv(&size, 1, MPI_INT, (world_rank() + 1) % size, 0, &got, 1, MPI_INT, MPI_ANY_SOURCE, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK_EQ(got, size);
    return record(comm, key, value, state);
}

int main(void) {
    MPI_Init(NULL, NULL);
    return_errors();
    copying();
    failures();
    meddling();
    datatypes();
    predefined_and_deprecated();

    int keys[3];
    for (int i = 0; i < 3; i++) MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, at_finalize, &keys[i], NULL);
    for (int i = 0; i < 3; i++) MPI_Comm_set_attr(MPI_COMM_SELF, keys[(i + 1) % 3], VALUE(i));
    deletions = 0;
    MPI_Finalize();
    return !(deletions == 3 && deleted[0] == 2 && deleted[1] == 1 && deleted[2] == 0);
}
