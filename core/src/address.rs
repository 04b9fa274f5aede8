use core::fmt;

/// The address of an instruction.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct CodeAddress(pub usize);

/// The address of the stack word that holds a call's return address.
///
/// No two live calls have the same slot unless one is a tail call of the other, so it is how
/// frames are found.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct SlotAddress(pub usize);

/// The return slot of the call being entered, with the right to read and write it.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct ReturnSlot(*mut CodeAddress);

impl ReturnSlot {
    /// # Safety
    ///
    /// `address` must stay readable and writable, with no other user, while the value lives.
    #[inline(always)]
    pub unsafe fn new(address: SlotAddress) -> Self {
        Self(core::ptr::with_exposed_provenance_mut(address.0))
    }

    /// Where the slot is.
    #[inline(always)]
    pub fn address(self) -> SlotAddress {
        SlotAddress(self.0.addr())
    }

    /// Where the call will return to.
    #[inline(always)]
    pub fn read(self) -> CodeAddress {
        // SAFETY: the contract of `new`.
        unsafe { self.0.read_volatile() }
    }

    /// Makes the call return to `target`.
    ///
    /// # Safety
    ///
    /// Returning to `target` must lead on to the call's real return address, state intact.
    #[inline(always)]
    pub unsafe fn write(self, target: CodeAddress) {
        // SAFETY: the contract of `new`.
        unsafe { self.0.write_volatile(target) }
    }
}

impl fmt::Debug for CodeAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}

impl fmt::Debug for SlotAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "slot {:#x}", self.0)
    }
}
