//! A seccomp filter that denies the system calls which no snippet needs, and which sandbox escapes have used.

use std::collections::BTreeMap;

use anyhow::Result;
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

const DENIED: [libc::c_long; 16] = [
    libc::SYS_ptrace,
    libc::SYS_process_vm_readv,
    libc::SYS_process_vm_writev,
    libc::SYS_io_uring_setup,
    libc::SYS_io_uring_enter,
    libc::SYS_io_uring_register,
    libc::SYS_add_key,
    libc::SYS_keyctl,
    libc::SYS_request_key,
    libc::SYS_bpf,
    libc::SYS_perf_event_open,
    libc::SYS_userfaultfd,
    libc::SYS_syslog,
    libc::SYS_setns,
    libc::SYS_unshare,
    // `clone3` has its flags behind a pointer, where a filter cannot look. C libraries fall back to `clone`.
    libc::SYS_clone3,
];

/// On x86-64 this bit gives most calls a second number.
const X32: libc::c_long = 0x4000_0000;

/// The compiled filter. A denied call fails as if the kernel did not have it.
pub fn filter() -> Result<BpfProgram> {
    let first_argument = |comparison, value: libc::c_int| {
        let value = value.cast_unsigned().into();
        SeccompRule::new(vec![SeccompCondition::new(
            0,
            SeccompCmpArgLen::Dword,
            comparison,
            value,
        )?])
    };
    let mut rules: BTreeMap<_, _> = DENIED.into_iter().map(|call| (call, Vec::new())).collect();
    let has_new_user = SeccompCmpOp::MaskedEq(libc::CLONE_NEWUSER.cast_unsigned().into());
    rules.insert(libc::SYS_clone, vec![first_argument(has_new_user, libc::CLONE_NEWUSER)?]);
    // Vsock sockets are denied, since no network namespace confines them, and under WSL 2 they reach Windows.
    rules.insert(libc::SYS_socket, vec![first_argument(SeccompCmpOp::Eq, libc::AF_VSOCK)?]);
    if cfg!(target_arch = "x86_64") {
        let twins: Vec<_> = rules.keys().map(|call| (call | X32, Vec::new())).collect();
        rules.extend(twins);
    }
    let denial = SeccompAction::Errno(libc::ENOSYS.cast_unsigned());
    let filter = SeccompFilter::new(
        rules,
        SeccompAction::Allow,
        denial,
        std::env::consts::ARCH.try_into()?,
    )?;
    Ok(filter.try_into()?)
}

/// `filter` as bubblewrap reads it.
pub fn encoded(filter: &BpfProgram) -> Vec<u8> {
    let encode = |step: &seccompiler::sock_filter| {
        [&step.code.to_ne_bytes()[..], &[step.jt, step.jf], &step.k.to_ne_bytes()].concat()
    };
    filter.iter().flat_map(encode).collect()
}
