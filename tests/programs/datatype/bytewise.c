/* A convertor in C, which finds each byte from the top of the map. It shows that ferry/convertor.h
 * matches the library. */
#include <ferry/plugin.h>
#include <stdlib.h>
#include <string.h>

static ptrdiff_t find(const struct ferry_type_map *map, size_t offset) {
    const struct ferry_node *node = &map->nodes[map->node_count - 1];
    ptrdiff_t at = (ptrdiff_t)(offset / node->footprint.size) * map->extent;
    for (offset %= node->footprint.size; !node->footprint.contiguous; offset %= node->footprint.size) {
        const struct ferry_block *block = &map->blocks[node->first_block + node->block_count - 1];
        while (block->start > offset) block--;
        node = &map->nodes[block->node], offset -= block->start;
        at += block->displacement + (ptrdiff_t)(offset / node->footprint.size) * block->stride;
    }
    return at + node->footprint.low + (ptrdiff_t)offset;
}

static void pack(const void *plan, const uint8_t *base, size_t offset, uint8_t *out, size_t len) {
    for (size_t i = 0; i < len; i++) out[i] = base[find(plan, offset + i)];
}

static void unpack(const void *plan, uint8_t *base, size_t offset, const uint8_t *bytes, size_t len) {
    for (size_t i = 0; i < len; i++) base[find(plan, offset + i)] = bytes[i];
}

static void release(const void *plan) {
    const struct ferry_type_map *map = plan;
    free((void *)map->nodes), free((void *)map->blocks), free((void *)map);
}

static void *copy_of(const void *from, size_t len) { return memcpy(malloc(len + 1), from, len); }

static bool compile(void *state, const struct ferry_type_map *map, struct ferry_plan *plan) {
    for (size_t i = 0; i < map->node_count; i++) {
        const struct ferry_node *node = &map->nodes[i];
        if (!node->block_count && node->footprint.size != node->element.parts * node->element.width) abort();
    }
    struct ferry_type_map *kept = copy_of(map, sizeof *map);
    kept->nodes = copy_of(map->nodes, map->node_count * sizeof *map->nodes);
    kept->blocks = copy_of(map->blocks, map->block_count * sizeof *map->blocks);
    size_t size = map->nodes[map->node_count - 1].footprint.size;
    *plan = (struct ferry_plan){.layout = {kept, pack, unpack}, .size = size, .release = release};
    return true;
}

static const char *representation(void *state) { return "native"; }

static void *open_bytewise(const struct ferry_host *host) { return (void *)host; }

static void close_bytewise(void *state) {}

static const struct ferry_convertor table = {.representation = representation, .compile = compile};

static const struct ferry_component component = {
    FERRY_COMPONENT_HEADER,
    .framework = "convertor", .name = "bytewise", .about = "One byte at a time", .priority = 1,
    .open = open_bytewise, .close = close_bytewise,
    .table = &table, .table_size = sizeof table,
};

const struct ferry_component *ferry_plugin_component(size_t index) { return index == 0 ? &component : NULL; }
