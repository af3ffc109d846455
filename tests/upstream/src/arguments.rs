//! Turns what Python passes into boojum-cuda's types, one argument after another.

use boojum_cuda::device_structures::*;
use boojum_cuda::BaseField;
use era_cudart::memory::DeviceAllocation;
use era_cudart::slice::{DeviceSlice, DeviceVariable};
use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;

/// A view, or a host value of up to 16 bytes in the first two fields.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Argument {
    address: usize,
    len: usize,
    stride: usize,
    offset: usize,
    rows: usize,
}

pub struct Arguments<'a> {
    all: &'a [Argument],
    taken: Cell<usize>,
}

impl<'a> Arguments<'a> {
    pub fn new(all: &'a [Argument]) -> Self {
        Self { all, taken: Cell::new(0) }
    }

    fn next(&self) -> Argument {
        self.all[self.taken.replace(self.taken.get() + 1)]
    }

    fn view<T>(&self) -> (&'a mut DeviceSlice<T>, Argument) {
        let argument = self.next();
        // An empty slice may come with the address 0, which no reference can have.
        let address = argument.address.max(256) as *mut T;
        (unsafe { DeviceSlice::from_raw_parts_mut(address, argument.len) }, argument)
    }

    pub fn is_exhausted(&self) -> bool {
        self.taken.get() == self.all.len()
    }

    pub fn int<T: TryFrom<usize>>(&self) -> T {
        T::try_from(self.next().address).ok().expect("an integer is out of range")
    }

    pub fn flag(&self) -> bool {
        self.next().address != 0
    }

    pub fn value<T>(&self) -> T {
        unsafe { std::mem::transmute_copy(&self.next()) }
    }

    pub fn slice<T>(&self) -> &'a DeviceSlice<T> {
        self.view().0
    }

    pub fn slice_mut<T>(&self) -> &'a mut DeviceSlice<T> {
        self.view().0
    }

    pub fn variable<T>(&self) -> &'a mut DeviceVariable<T> {
        &mut self.view().0[0]
    }

    pub fn scalar(&self) -> &'a DeviceVariable<BaseField> {
        self.variable()
    }

    pub fn matrix<T: DeviceRepr>(&self) -> DeviceMatrix<'a, T> {
        let (slice, view) = self.view();
        DeviceMatrix::new(slice, view.stride)
    }

    pub fn matrix_mut<T: DeviceRepr>(&self) -> DeviceMatrixMut<'a, T> {
        let (slice, view) = self.view();
        DeviceMatrixMut::new(slice, view.stride)
    }

    pub fn chunk<T: DeviceRepr>(&self) -> DeviceMatrixChunk<'a, T> {
        let (slice, view) = self.view();
        DeviceMatrixChunk::new(slice, view.stride, view.offset, view.rows)
    }

    pub fn chunk_mut<T: DeviceRepr>(&self) -> DeviceMatrixChunkMut<'a, T> {
        let (slice, view) = self.view();
        DeviceMatrixChunkMut::new(slice, view.stride, view.offset, view.rows)
    }

    pub fn vector_chunk<T: DeviceRepr>(&self) -> DeviceVectorChunk<'a, T> {
        let (slice, view) = self.view();
        DeviceVectorChunk::new(slice, view.offset, view.rows)
    }

    pub fn vector_chunk_mut<T: DeviceRepr>(&self) -> DeviceVectorChunkMut<'a, T> {
        let (slice, view) = self.view();
        DeviceVectorChunkMut::new(slice, view.offset, view.rows)
    }

    /// Passes over a scratch argument: boojum-cuda needs other sizes, so it gets memory of its own.
    pub fn skip(&self) {
        self.next();
    }
}

/// It is kept from call to call, so that a benchmark does not time its allocation.
pub fn scratch(bytes: usize) -> &'static mut DeviceSlice<u8> {
    thread_local! {
        // Never dropped, as CUDA may be gone by the time that the thread ends.
        static MEMORY: ManuallyDrop<RefCell<Option<DeviceAllocation<u8>>>> = Default::default();
    }
    MEMORY.with(|memory| {
        let mut memory = memory.borrow_mut();
        memory.take_if(|allocation| allocation.len() < bytes);
        let allocation = memory.get_or_insert_with(|| DeviceAllocation::alloc(bytes + 1).unwrap());
        unsafe { DeviceSlice::from_raw_parts_mut(allocation.as_mut_ptr(), bytes) }
    })
}
