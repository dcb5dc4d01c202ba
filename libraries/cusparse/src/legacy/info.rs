//! The objects in which the legacy API keeps an analysis. hipSPARSE's are made at the first use, on that handle's GPU.

use std::any::TypeId;
use std::sync::Arc;

use cuhip_bridge::Place;

use super::arguments::Scalar;
use crate::descriptor::Store;
use crate::generated::backend as hip;
use crate::prelude::*;

/// One of the types of info.
pub trait Info: Opaque + 'static {
    type Hip: Argument<Backend = Self::Hip> + Copy;
    const CREATE: unsafe fn(*mut Self::Hip) -> Result;
    const DESTROY: unsafe fn(Self::Hip) -> Result;

    fn to_hip(bits: u64) -> Self::Hip;
}

macro_rules! infos {
    ($($ty:ident: $hip:ty, $from_bits:expr, $create:ident, $destroy:ident;)*) => {$(
        impl Info for $ty {
            type Hip = $hip;
            const CREATE: unsafe fn(*mut $hip) -> Result = $create;
            const DESTROY: unsafe fn($hip) -> Result = $destroy;

            fn to_hip(bits: u64) -> $hip {
                $from_bits(bits)
            }
        }
    )*};
    ($($ty:ident: $create:ident, $destroy:ident;)*) => {
        cuhip_boundary::passed_as_it_is!($(hip::$ty),*);
        infos!($($ty: hip::$ty, hip::$ty, $create, $destroy;)*);
    };
}

infos! {
    bsrsv2Info_t: hipsparseCreateBsrsv2Info, hipsparseDestroyBsrsv2Info;
    bsrsm2Info_t: hipsparseCreateBsrsm2Info, hipsparseDestroyBsrsm2Info;
    csric02Info_t: hipsparseCreateCsric02Info, hipsparseDestroyCsric02Info;
    bsric02Info_t: hipsparseCreateBsric02Info, hipsparseDestroyBsric02Info;
    csrilu02Info_t: hipsparseCreateCsrilu02Info, hipsparseDestroyCsrilu02Info;
    bsrilu02Info_t: hipsparseCreateBsrilu02Info, hipsparseDestroyBsrilu02Info;
    csru2csrInfo_t: hipsparseCreateCsru2csrInfo, hipsparseDestroyCsru2csrInfo;
    pruneInfo_t: hipsparseCreatePruneInfo, hipsparseDestroyPruneInfo;
}

infos! {
    cusparseColorInfo_t: *mut c_void, |bits| bits as _, hipsparseCreateColorInfo, hipsparseDestroyColorInfo;
}

struct State {
    ty: TypeId,
    /// hipSPARSE's, and where it was made.
    made: Option<(u64, Arc<Place>)>,
    /// A tolerance and a replacement for small pivots. hipSPARSE keeps only their addresses, so these are copies.
    boost: [u128; 2],
    is_boost_on_device: bool,
}

static INFOS: Store<State> = Store::new(Kind::Info);

fn with<I: Info, R>(info: I, work: impl FnOnce(&mut State) -> Result<R>) -> Result<R> {
    INFOS.with(info, |state| {
        require(state.ty == TypeId::of::<I>(), "the info is of another type").and_then(|()| work(state))
    })
}

pub fn create<I: Info>(_: &Call, out: Out<I>) -> Result {
    INFOS.create(out, State { ty: TypeId::of::<I>(), made: None, boost: [0; 2], is_boost_on_device: false })
}

pub fn destroy<I: Info>(_: &Call, info: I) -> Result {
    if info.bits() != 0 {
        with(info, |_| Ok(()))?;
    }
    INFOS.discard(info, |state| match state.made.take() {
        // SAFETY: it is live and of this type, and this was its owner.
        Some((bits, place)) => place.dispose(&mut || unsafe { I::DESTROY(I::to_hip(bits)) }),
        None => Ok(()),
    })
}

#[inline(never)]
pub fn resolve<I: Info>(_: &Call, session: &Session, info: I) -> Result<I::Hip> {
    with(info, |state| {
        if let Some((bits, place)) = &state.made {
            let is_here = place.device() == session.place.device();
            return require(is_here, "the info belongs to another GPU").map(|()| I::to_hip(*bits));
        }
        let mut bits = 0_u64;
        // SAFETY: every type of info is a pointer, for which the output has room.
        unsafe { I::CREATE((&raw mut bits).cast()) }?;
        state.made = Some((bits, session.place.clone()));
        Ok(I::to_hip(bits))
    })
}

type Boost<I, T> = unsafe fn(hipsparseHandle_t, <I as Info>::Hip, i32, *mut f64, *mut <T as Scalar>::Hip) -> Result;

pub fn boost<I: Info, T: Scalar>(
    call: &Call,
    session: &Session,
    info: I,
    is_enabled: i32,
    tolerance: Out<f64>,
    value: Out<T>,
    set: Boost<I, T>,
) -> Result {
    let raw = resolve(call, session, info)?;
    with(info, |state| {
        let mut pointers = (tolerance.as_ptr(), value.as_ptr());
        // SAFETY: each copy has room for any scalar, and stays in place for as long as hipSPARSE's info exists.
        unsafe {
            if is_enabled != 0 && !session.has_device_scalars {
                let given = (tolerance.read()?, value.read()?);
                pointers = ((&raw mut state.boost[0]).cast(), (&raw mut state.boost[1]).cast());
                pointers.0.write(given.0);
                pointers.1.write(given.1);
            }
            set(session.raw(), raw, is_enabled, pointers.0, pointers.1.cast())?;
        }
        state.is_boost_on_device = is_enabled != 0 && session.has_device_scalars;
        Ok(())
    })
}

/// hipSPARSE reads the boost by the pointer mode that it has while it factors.
pub fn use_boost(_: &Call, session: &Session, info: impl Info) -> Result {
    with(info, |state| session.with_scalars(state.is_boost_on_device).map(drop))
}
