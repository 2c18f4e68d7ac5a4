/* An example attribute backend: one linked list of every value, oldest first.
 *
 *     cc -shared -fPIC -I INSTALLATION/include list.c -o mca_attr_list.so
 */
#include <ferry/plugin.h>
#include <stdio.h>
#include <stdlib.h>

/* A node never moves, so neither does its value. */
struct node {
    struct node *next;
    uint64_t object;
    int32_t key;
    struct ferry_attr_value value;
};

struct list {
    const struct ferry_host *host;
    struct node *first;
    unsigned long insertions;
};

/* The link to an object's value under a key, or else the null link at the end. */
static struct node **find(struct list *list, uint64_t object, int32_t key) {
    struct node **link = &list->first;
    while (*link && ((*link)->object != object || (*link)->key != key)) link = &(*link)->next;
    return link;
}

static void list_insert(void *state, uint64_t object, int32_t key, const struct ferry_attr_value *value) {
    struct list *list = state;
    struct node *node = malloc(sizeof *node);
    if (!node) list->host->fail(list->host, "there is no memory for an attribute");
    *node = (struct node){.object = object, .key = key, .value = *value};
    *find(list, object, key) = node;
    list->insertions++;
}

static const struct ferry_attr_value *list_get(void *state, uint64_t object, int32_t key) {
    struct node *node = *find(state, object, key);
    return node ? &node->value : NULL;
}

static void list_remove(void *state, uint64_t object, int32_t key) {
    struct node **link = find(state, object, key), *node = *link;
    if (node) *link = node->next;
    free(node);
}

static size_t list_keys(void *state, uint64_t object, int32_t *out, size_t room) {
    size_t count = 0;
    for (struct node *node = ((struct list *)state)->first; node; node = node->next)
        if (node->object == object && count++ < room) out[count - 1] = node->key;
    return count;
}

static void *list_open(const struct ferry_host *host) {
    struct list *list = calloc(1, sizeof *list);
    if (list) list->host = host;
    else host->refuse(host, "there is no memory");
    return list;
}

static void list_close(void *state) {
    struct list *list = state;
    char message[64];
    snprintf(message, sizeof message, "stored %lu values", list->insertions);
    if (list->host->verbosity >= 1) list->host->log(list->host, 1, message);
    while (list->first) list_remove(list, list->first->object, list->first->key);
    free(list);
}

static const struct ferry_attr table = {
    .insert = list_insert, .get = list_get, .remove = list_remove, .keys = list_keys,
};

static const struct ferry_component component = {
    FERRY_COMPONENT_HEADER,
    .framework = "attr", .name = "list", .about = "Attributes in a linked list (an example in C)", .priority = 1,
    .open = list_open, .close = list_close,
    .table = &table, .table_size = sizeof table,
};

const struct ferry_component *ferry_plugin_component(size_t index) { return index == 0 ? &component : NULL; }
