/* A libfabric that passes calls to the system's, but demands what hardware providers do: registered
 * local memory, regions bound to the endpoint, short keys, short reads and retries. It has nothing
 * to wait on. STRICT_FAIL makes some operations of one kind fail: send, read, write, reg or window. */
#define _GNU_SOURCE
#include <assert.h>
#include <dlfcn.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum { DEMANDS = FI_MR_LOCAL | FI_MR_ENDPOINT, LONGEST = 100000 };

/* Declares a copy of an object's table with some slots replaced, and the real table. */
#define TABLE(type, name) static struct type name, *real_##name
#define HOOK(pointer, name, ...)                     \
    do {                                             \
        real_##name = (pointer), name = *(pointer);  \
        __VA_ARGS__;                                 \
        (pointer) = &name;                           \
    } while (0)
#define REAL(function) ((__typeof__(function) *)dlsym(dlopen("libfabric.so.1", RTLD_NOW), #function))

TABLE(fi_ops_fabric, fabric_ops);
TABLE(fi_ops_domain, domain_ops);
TABLE(fi_ops_mr, mr_ops);
TABLE(fi_ops_msg, msg_ops);
TABLE(fi_ops_rma, rma_ops);
TABLE(fi_ops_cq, cq_ops);
TABLE(fi_ops, ep_ops);

/* What Ferry is given in place of a region. It is also its own descriptor. */
struct region {
    struct fid_mr shown, *real;
    const char *start, *end;
    uint64_t access;
    bool bound, enabled;
};

static int open_regions;
static struct fi_cq_err_entry failure;

static bool fails(const char *kind) {
    static unsigned count;
    return getenv("STRICT_FAIL") && !strcmp(getenv("STRICT_FAIL"), kind) && ++count % 3 == 0;
}

static bool is_busy(void) { return rand() % 4 == 0; }

static void *real_descriptor(struct region *region, const char *start, size_t len, uint64_t access) {
    assert(region && region->enabled && region->access & access);
    assert(start >= region->start && start + len <= region->end);
    return fi_mr_desc(region->real);
}

static int region_bind(struct fid *fid, struct fid *endpoint, uint64_t flags) {
    ((struct region *)fid)->bound = endpoint->fclass == FI_CLASS_EP;
    return 0;
}

static int region_control(struct fid *fid, int command, void *argument) {
    struct region *region = (struct region *)fid;
    assert(command == FI_ENABLE && region->bound);
    region->enabled = true;
    region->shown.key = fi_mr_key(region->real);
    return 0;
}

static int region_close(struct fid *fid) {
    int result = fi_close(&((struct region *)fid)->real->fid);
    open_regions--;
    free(fid);
    return result;
}

static int strict_reg(struct fid *domain, const void *start, size_t len, uint64_t access, uint64_t offset,
                      uint64_t key, uint64_t flags, struct fid_mr **new, void *context) {
    static struct fi_ops ops = {sizeof ops, region_close, region_bind, region_control};
    assert(key <= UINT32_MAX);
    if (access & FI_REMOTE_WRITE ? fails("window") : access & (FI_READ | FI_REMOTE_READ) && fails("reg")) return -FI_ENOMEM;
    struct region *region = malloc(sizeof *region);
    *region = (struct region){{{.ops = &ops}, region, FI_KEY_NOTAVAIL}, NULL, start, (const char *)start + len, access};
    *new = &region->shown;
    open_regions++;
    return real_mr_ops->reg(domain, start, len, access, offset, key, flags, &region->real, context);
}

static ssize_t strict_send(struct fid_ep *ep, const void *start, size_t len, void *region, fi_addr_t to, void *context) {
    region = real_descriptor(region, start, len, FI_SEND);
    return is_busy() ? -FI_EAGAIN : real_msg_ops->send(ep, start, len, region, to, context);
}

static ssize_t strict_recv(struct fid_ep *ep, void *start, size_t len, void *region, fi_addr_t from, void *context) {
    region = real_descriptor(region, start, len, FI_RECV);
    return is_busy() ? -FI_EAGAIN : real_msg_ops->recv(ep, start, len, region, from, context);
}

static ssize_t strict_read(struct fid_ep *ep, void *start, size_t len, void *region, fi_addr_t from, uint64_t address,
                           uint64_t key, void *context) {
    assert(len <= LONGEST);
    region = real_descriptor(region, start, len, FI_READ);
    return is_busy() ? -FI_EAGAIN : real_rma_ops->read(ep, start, len, region, from, address, key, context);
}

static ssize_t strict_write(struct fid_ep *ep, const struct fi_msg_rma *message, uint64_t flags) {
    struct fi_msg_rma real = *message;
    assert(real.msg_iov->iov_len <= LONGEST && flags & FI_DELIVERY_COMPLETE);
    real.desc = &(void *){real_descriptor(*real.desc, real.msg_iov->iov_base, real.msg_iov->iov_len, FI_WRITE)};
    return is_busy() ? -FI_EAGAIN : real_rma_ops->writemsg(ep, &real, flags);
}

/* Also reverses each batch of completions, since their order is not promised. */
static ssize_t strict_cq_read(struct fid_cq *cq, void *out, size_t count) {
    struct fi_cq_msg_entry *entries = out, entry;
    size_t found = 0;
    ssize_t last = -FI_EAGAIN;
    while (!failure.err && found < count && (last = real_cq_ops->read(cq, &entry, 1)) == 1) {
        if ((entry.flags & FI_READ && fails("read")) || (entry.flags & FI_SEND && fails("send")) ||
            (entry.flags & FI_WRITE && fails("write"))) {
            failure = (struct fi_cq_err_entry){.op_context = entry.op_context, .err = FI_EIO};
        } else {
            memmove(entries + 1, entries, found++ * sizeof entry);
            entries[0] = entry;
        }
    }
    return found ? (ssize_t)found : failure.err ? -FI_EAVAIL : last;
}

static ssize_t strict_cq_readerr(struct fid_cq *cq, struct fi_cq_err_entry *out, uint64_t flags) {
    if (!failure.err) return real_cq_ops->readerr(cq, out, flags);
    *out = failure;
    failure.err = 0;
    return 1;
}

static int strict_cq_open(struct fid_domain *domain, struct fi_cq_attr *attr, struct fid_cq **new, void *context) {
    int result = attr->wait_obj == FI_WAIT_NONE ? real_domain_ops->cq_open(domain, attr, new, context) : -FI_ENOSYS;
    if (!result) HOOK((*new)->ops, cq_ops, cq_ops.read = strict_cq_read, cq_ops.readerr = strict_cq_readerr);
    return result;
}

static int strict_ep_close(struct fid *ep) {
    assert(open_regions == 0);
    return real_ep_ops->close(ep);
}

static int strict_endpoint(struct fid_domain *domain, struct fi_info *info, struct fid_ep **new, void *context) {
    info->domain_attr->mr_mode ^= DEMANDS;
    assert(real_domain_ops->endpoint(domain, info, new, context) == 0);
    info->domain_attr->mr_mode ^= DEMANDS;
    HOOK((*new)->fid.ops, ep_ops, ep_ops.close = strict_ep_close);
    HOOK((*new)->msg, msg_ops, msg_ops.send = strict_send, msg_ops.recv = strict_recv);
    HOOK((*new)->rma, rma_ops, rma_ops.read = strict_read, rma_ops.writemsg = strict_write);
    return 0;
}

static int strict_domain(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **new, void *context) {
    info->domain_attr->mr_mode ^= DEMANDS;
    assert(real_fabric_ops->domain(fabric, info, new, context) == 0);
    info->domain_attr->mr_mode ^= DEMANDS;
    HOOK((*new)->ops, domain_ops, domain_ops.endpoint = strict_endpoint, domain_ops.cq_open = strict_cq_open);
    HOOK((*new)->mr, mr_ops, mr_ops.reg = strict_reg);
    return 0;
}

int fi_fabric(struct fi_fabric_attr *attr, struct fid_fabric **new, void *context) {
    assert(REAL(fi_fabric)(attr, new, context) == 0);
    HOOK((*new)->ops, fabric_ops, fabric_ops.domain = strict_domain);
    return 0;
}

int fi_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags, const struct fi_info *hints,
               struct fi_info **list) {
    assert((hints->domain_attr->mr_mode & DEMANDS) == DEMANDS);
    int result = REAL(fi_getinfo)(version, node, service, flags, hints, list);
    for (struct fi_info *info = *list; info; info = info->next) {
        info->domain_attr->mr_mode ^= DEMANDS;
        info->domain_attr->mr_key_size = 4;
        info->ep_attr->max_msg_size = LONGEST;
    }
    return result;
}

uint32_t fi_version(void) { return REAL(fi_version)(); }
const char *fi_strerror(int code) { return REAL(fi_strerror)(code); }
struct fi_info *fi_dupinfo(const struct fi_info *info) { return REAL(fi_dupinfo)(info); }
void fi_freeinfo(struct fi_info *info) { REAL(fi_freeinfo)(info); }
