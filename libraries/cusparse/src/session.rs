//! A handle of hipSPARSE's, and one call's use of it.

use std::cell::{Cell, RefCell};
use std::ptr::null_mut;
use std::sync::Arc;

use cuhip_bridge::{Place, Queue};

use crate::combine::Factor;
use crate::element::Element;
use crate::prelude::*;

/// Of every array that we lay out.
pub const ALIGNMENT: usize = 256;

/// The cells hold what hipSPARSE was last told.
pub struct Hipsparse {
    raw: usize,
    /// It holds nothing from one product to the next, but destroying one waits for the GPU.
    product_info: csrgemm2Info_t,
    stream: Cell<u64>,
    has_device_scalars: Cell<bool>,
}

impl Hipsparse {
    pub fn new(place: &Place) -> Result<Self> {
        let (mut raw, mut product_info) = (null_mut(), csrgemm2Info_t::NULL);
        // SAFETY: the outputs are valid to write, and the handle is live when it is given up.
        place.prepare(&mut || unsafe {
            hipsparseCreate(&mut raw)?;
            hipsparseCreateCsrgemm2Info(&mut product_info).inspect_err(|_| drop(hipsparseDestroy(raw)))
        })?;
        Ok(Self { raw: raw as usize, product_info, stream: Cell::new(0), has_device_scalars: Cell::new(false) })
    }

    pub fn destroy(self, place: &Place) -> Result {
        // SAFETY: both are live, and this was their owner. The last stream may be gone.
        place.dispose(&mut || unsafe {
            hipsparseSetStream(self.raw as _, hipStream_t::NULL)?;
            hipsparseDestroyCsrgemm2Info(self.product_info).and(hipsparseDestroy(self.raw as _))
        })
    }

    /// Runs `body` in the stream of `place`.
    pub fn enter(
        &self,
        place: &Arc<Place>,
        has_device_scalars: bool,
        body: &mut dyn FnMut(&Session) -> Result,
    ) -> Result {
        place.run(&mut |queue| {
            if self.stream.get() != queue.hip_stream() {
                // SAFETY: the handle is live, and the driver keeps the stream alive.
                unsafe { hipsparseSetStream(self.raw as _, hipStream_t(queue.hip_stream())) }?;
                self.stream.set(queue.hip_stream());
            }
            let (loans, next) = Default::default();
            let session = Session { queue, place, has_device_scalars, hipsparse: self, loans, next };
            session.with_scalars(has_device_scalars).and_then(|_| body(&session))
        })
    }
}

pub struct Session<'a> {
    pub queue: &'a Queue,
    pub place: &'a Arc<Place>,
    /// The program's pointer mode.
    pub has_device_scalars: bool,
    hipsparse: &'a Hipsparse,
    /// The address and size of each.
    loans: RefCell<Vec<(u64, usize)>>,
    /// Where the unused scratch memory starts: in which loan, and how far into it.
    next: Cell<(usize, usize)>,
}

impl Argument for &Session<'_> {
    type Backend = hipsparseHandle_t;

    fn pass(&mut self) -> hipsparseHandle_t {
        self.raw()
    }
}

impl Session<'_> {
    /// For a call that has no scalars.
    pub fn raw(&self) -> hipsparseHandle_t {
        self.hipsparse.raw as _
    }

    /// For a call whose scalars lie on the device, or else on the host.
    pub fn with_scalars(&self, on_device: bool) -> Result<hipsparseHandle_t> {
        if self.hipsparse.has_device_scalars.get() != on_device {
            let mode = if on_device { HIPSPARSE_POINTER_MODE_DEVICE } else { HIPSPARSE_POINTER_MODE_HOST };
            // SAFETY: the handle is live.
            unsafe { hipsparseSetPointerMode(self.raw(), mode) }?;
            self.hipsparse.has_device_scalars.set(on_device);
        }
        Ok(self.raw())
    }

    pub fn product_info(&self) -> csrgemm2Info_t {
        self.hipsparse.product_info
    }

    /// One of the program's scalars.
    ///
    /// # Safety
    /// The pointer must be null or lead to such a value, where the pointer mode says.
    pub unsafe fn scalar(&self, element: Element, pointer: *const c_void) -> Result<Factor> {
        // SAFETY: the caller's promise.
        unsafe { Factor::new(element, pointer, self.has_device_scalars) }
    }

    /// The address of device memory for the rest of this call's work.
    pub fn scratch(&self, bytes: usize) -> Result<u64> {
        let too_much = || Error::new(CUSPARSE_STATUS_ALLOC_FAILED, "an operand is larger than any memory");
        let bytes = bytes.max(1).checked_next_multiple_of(ALIGNMENT).ok_or_else(too_much)?;
        let (mut loans, (mut index, mut used)) = (self.loans.borrow_mut(), self.next.get());
        while loans.get(index).is_some_and(|(_, size)| size - used < bytes) {
            (index, used) = (index + 1, 0);
        }
        if index == loans.len() {
            let size = bytes.max(Queue::LOAN_BYTES);
            loans.push((self.queue.scratch(size)?, size));
        }
        self.next.set((index, used + bytes));
        Ok(loans[index].0 + used as u64)
    }

    /// Does each matrix of a batch in turn, all with the same scratch memory.
    pub fn for_each(&self, batches: i32, mut work: impl FnMut(i64) -> Result) -> Result {
        let start = self.next.get();
        (0..batches.into()).try_for_each(|batch| work(batch).map(|()| self.next.set(start)))
    }
}
