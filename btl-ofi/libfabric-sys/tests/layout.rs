//! Has the C compiler check the bindings against this machine's libfabric headers.

use std::mem::offset_of;
use std::path::Path;

use ferry_tests::{Run, skip};
use libfabric_sys::*;

/// Later releases add fields at the end of a struct, so it may be larger than ours.
macro_rules! structs {
    ($($name:ident { $($field:ident)* })*) => {
        [$(
            format!("sizeof(struct {}) >= {}", stringify!($name), size_of::<$name>()),
            $(format!(
                "offsetof(struct {}, {}) == {}",
                stringify!($name),
                stringify!($field).trim_end_matches('_'),
                offset_of!($name, $field)
            ),)*
        )*]
    };
}

macro_rules! constants {
    ($($name:ident)*) => { [$(format!("{} == {}ULL", stringify!($name), $name)),*] };
}

#[test]
fn the_headers_agree() {
    if !Path::new("/usr/include/rdma/fabric.h").exists() {
        return skip("libfabric's headers are missing; install libfabric-dev");
    }
    let structs = structs! {
        fid { ops } fid_av { ops } fid_cq { ops } fid_domain { ops mr } fid_fabric { ops }
        fid_ep { cm msg rma atomic } fid_mr { mem_desc key }
        fi_ops { close bind control } fi_ops_av { insert } fi_ops_cm { getname }
        fi_ops_cq { read readerr strerror } fi_ops_domain { av_open cq_open endpoint }
        fi_ops_fabric { domain trywait } fi_ops_mr { reg } fi_ops_msg { recv send } fi_ops_rma { read writemsg }
        fi_ops_atomic { readwrite compwrite readwritevalid compwritevalid } fi_rma_iov { addr len key }
        fi_msg_rma { msg_iov desc iov_count addr rma_iov rma_iov_count context data }
        fi_info { next caps mode src_addrlen src_addr tx_attr rx_attr ep_attr domain_attr fabric_attr }
        fi_tx_attr { msg_order size } fi_rx_attr { msg_order size } fi_ep_attr { type_ max_msg_size }
        fi_domain_attr { name threading resource_mgmt av_type mr_mode mr_key_size } fi_fabric_attr { name prov_name }
        fi_av_attr { type_ count } fi_cq_attr { size format wait_obj } fi_context2 {}
        fi_cq_msg_entry { op_context len } fi_cq_err_entry { op_context err prov_errno err_data err_data_size }
    };
    let constants = constants! {
        FI_MSG FI_RMA FI_SEND FI_RECV FI_READ FI_REMOTE_READ FI_LOCAL_COMM FI_REMOTE_COMM FI_CONTEXT FI_CONTEXT2
        FI_ORDER_SAS FI_MR_LOCAL FI_MR_VIRT_ADDR FI_MR_ALLOCATED FI_MR_PROV_KEY FI_MR_ENDPOINT FI_ENABLE FI_GETWAIT
        FI_EAGAIN FI_EAVAIL FI_ECANCELED FI_ENODATA FI_ETRUNC FI_ADDR_UNSPEC FI_EP_RDM FI_THREAD_DOMAIN
        FI_RM_ENABLED FI_CQ_FORMAT_MSG FI_WAIT_NONE FI_WAIT_FD FI_ATOMIC FI_WRITE FI_REMOTE_WRITE FI_COMPLETION
        FI_DELIVERY_COMPLETE FI_SUM FI_ATOMIC_WRITE FI_CSWAP FI_UINT32 FI_UINT64
    };
    let headers = ["fabric", "fi_atomic", "fi_cm", "fi_errno", "fi_rma"]
        .map(|name| format!("#include <rdma/{name}.h>\n"));
    let asserts =
        structs.iter().chain(&constants).map(|fact| format!("_Static_assert({fact}, \"as in Rust\");\n"));
    let source: String = headers.into_iter().chain(asserts).collect();
    Run::new("cc").args(["-fsyntax-only", "-xc", "-"]).stdin(source).passes();
}
