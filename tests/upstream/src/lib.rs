//! One C function through which `rust.py` calls boojum-cuda's public functions by name.
#![cfg(feature = "gpu")]
#![allow(incomplete_features)]
#![feature(generic_const_exprs)]

mod arguments;
mod dispatch;

use arguments::{Argument, Arguments};
use boojum_cuda::context::Context;
use std::ffi::{c_char, CStr};
use std::panic::{catch_unwind, AssertUnwindSafe};
use std::sync::Once;

/// Queues a call on the default stream. Returns 0, CUDA's error code, or -1 after a panic.
///
/// # Safety
/// `name` is a C string, and the `count` arguments describe device memory that is alive.
#[no_mangle]
pub unsafe extern "C" fn call(name: *const c_char, first: *const Argument, count: usize) -> i32 {
    static CONTEXT: Once = Once::new();
    let name = CStr::from_ptr(name).to_str().unwrap_or_default();
    let arguments = Arguments::new(std::slice::from_raw_parts(first, count));
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        CONTEXT.call_once(|| std::mem::forget(Context::create(15, 15).unwrap()));
        dispatch::call(name, &arguments)
    }));
    match outcome {
        Ok(Ok(())) => 0,
        Ok(Err(error)) => error as i32,
        Err(_) => -1,
    }
}
