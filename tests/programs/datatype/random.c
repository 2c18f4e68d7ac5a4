/* Random nested types against their type maps: bounds, packing, element counts and messages.
 * Usage: random TYPES. Every rank makes the same ones, and sends to the next. */
#include "model.h"

/* Memory that is exactly large enough for some instances of a type. */
struct region {
    unsigned char *memory, *base;
    size_t len;
};

static struct region region_for(const struct model *model, int count) {
    MPI_Aint reach = (count - 1) * extent_of(model), low = model->true_lb + (reach < 0 ? reach : 0);
    size_t len = model->true_ub - model->true_lb + labs(reach);
    unsigned char *memory = calloc(len + 1, 1);
    return (struct region){memory, memory - low, len};
}

static void check_bounds(const struct model *model) {
    MPI_Count size, lb, extent;
    MPI_Type_size_c(model->type, &size);
    CHECK_EQ(size, model->size);
    MPI_Type_get_extent_c(model->type, &lb, &extent);
    CHECK_EQ(lb, model->lb);
    CHECK_EQ(extent, extent_of(model));
    MPI_Type_get_true_extent_c(model->type, &lb, &extent);
    CHECK_EQ(lb, model->true_lb);
    CHECK_EQ(extent, model->true_ub - model->true_lb);
}

static void check_counts(const struct model *model) {
    MPI_Status status;
    int elements = pick(0, 3 * model->count), bytes = 0, found;
    for (int i = 0; i < elements; i++) bytes += model->elements[i % model->count].size;
    MPI_Status_set_elements(&status, model->type, elements);
    MPI_Get_count(&status, MPI_BYTE, &found);
    CHECK_EQ(found, bytes);
    MPI_Get_elements(&status, model->type, &found);
    CHECK_EQ(found, elements);
    MPI_Get_count(&status, model->type, &found);
    CHECK_EQ(found, elements % model->count ? MPI_UNDEFINED : elements / model->count);
    MPI_Status_set_elements(&status, MPI_BYTE, bytes + 1);
    MPI_Get_elements(&status, model->type, &found);
    CHECK_EQ(found, model->elements[elements % model->count].size == 1 ? elements + 1 : MPI_UNDEFINED);
}

static void check_data(const struct model *model, int count) {
    struct region from = region_for(model, count), expected = region_for(model, count), to = region_for(model, count);
    int len = count * model->size, position = 0, size = world_size();
    int next = (world_rank() + 1) % size, previous = (world_rank() + size - 1) % size;
    unsigned char *stream = malloc(len + 1), *packed = malloc(len + 1);
    for (size_t i = 0; i < from.len; i++) from.memory[i] = 1 + (i * i + i / 251) % 251;
    for (int i = 0; i < count * model->count; i++) {
        struct element element = model->elements[i % model->count];
        MPI_Aint at = i / model->count * extent_of(model) + element.at;
        memcpy(stream + position, from.base + at, element.size);
        memcpy(expected.base + at, from.base + at, element.size);
        position += element.size;
    }

    position = 0;
    MPI_Pack(from.base, count, model->type, packed, len, &position, MPI_COMM_WORLD);
    CHECK(position == len && !memcmp(packed, stream, len));
    position = 0;
    MPI_Unpack(stream, len, &position, to.base, count, model->type, MPI_COMM_WORLD);
    CHECK(position == len && !memcmp(to.memory, expected.memory, to.len + 1));

    MPI_Aint external = 0;
    MPI_Pack_external("external32", from.base, count, model->type, packed, len, &external);
    memset(to.memory, 0, to.len), external = 0;
    MPI_Unpack_external("external32", packed, len, &external, to.base, count, model->type);
    CHECK(external == len && !memcmp(to.memory, expected.memory, to.len + 1));

    MPI_Sendrecv(from.base, count, model->type, next, 0, packed, len, MPI_PACKED, previous, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    CHECK(!memcmp(packed, stream, len));
    for (int typed = 0; typed < 2; typed++) {
        memset(to.memory, 0, to.len);
        MPI_Sendrecv(typed ? from.base : stream, typed ? count : len, typed ? model->type : MPI_PACKED, next, 0,
                     to.base, count, model->type, previous, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK(!memcmp(to.memory, expected.memory, to.len + 1));
    }
    free(from.memory), free(expected.memory), free(to.memory), free(stream), free(packed);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    for (int left = atoi(argv[1]); left > 0; left--) {
        struct model *model = random_model(pick(1, 4));
        check_bounds(model);
        if (model->count) check_counts(model);
        MPI_Type_commit(&model->type);
        /* Now and then, enough for many fragments. */
        int many = 1 + (1 << 20) / (1 + model->size + labs(extent_of(model)));
        check_data(model, pick(0, 30) ? pick(1, 5) : many);
        discard(model);
    }
    return MPI_Finalize();
}
