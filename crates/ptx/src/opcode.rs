//! The instructions of the PTX ISA.

/// The words of a mnemonic that select the instruction; the rest are modifiers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[rustfmt::skip]
pub enum Opcode {
    Abs, Activemask, Add, Addc, Alloca, And, Applypriority, Atom,
    /// `bar` and `barrier`, with `sync`, `arrive` or `red` as a modifier.
    Bar, Barrier, BarWarpSync, BarrierCluster,
    Bfe, Bfi, Bfind, Bmsk, Bra, Brev, Brkpt, Brx, Call, Clusterlaunchcontrol, Clz, Cnot, Copysign, Cos,
    CpAsync, CpAsyncCommitGroup, CpAsyncWaitGroup, CpAsyncWaitAll, CpAsyncMbarrierArrive,
    CpAsyncBulk, CpAsyncBulkPrefetch, CpAsyncBulkTensor, CpAsyncBulkPrefetchTensor, CpAsyncBulkCommitGroup,
    CpAsyncBulkWaitGroup, CpReduceAsyncBulk, CpReduceAsyncBulkTensor,
    Createpolicy, Cvt, CvtPack, Cvta, Discard, Div, Dp2a, Dp4a, Elect, Ex2, Exit, Fence, Fma, Fns, Getctarank,
    Griddepcontrol, Isspacep, Istypep, Ld, Ldmatrix, Ldu, Lg2, Lop3, Mad, Mad24, Madc, Mapa, Match, Max,
    MbarrierInit, MbarrierInval, MbarrierExpectTx, MbarrierCompleteTx, MbarrierArrive, MbarrierArriveDrop,
    MbarrierTestWait, MbarrierTryWait, MbarrierPendingCount,
    Membar, Min, Mma, Mov, Movmatrix, Mul, Mul24, MultimemLdReduce, MultimemSt, MultimemRed, Nanosleep, Neg, Not, Or,
    Pmevent, Popc, Prefetch, Prefetchu, Prmt, Rcp, Red, RedAsync, Redux, Rem, Ret, Rsqrt, Sad, Selp, Set, Setmaxnreg,
    Setp, Shf, Shfl, Shl, Shr, Sin, Slct, Sqrt, St, StAsync, StBulk, Stackrestore, Stacksave, Stmatrix, Sub, Subc,
    Suld, Suq, Sured, Sust, Szext, Tanh, Tcgen05, TensormapReplace, TensormapCpFenceproxy, Testp, Tex, Tld4, Trap, Txq,
    Vadd, Vsub, Vabsdiff, Vmin, Vmax, Vshl, Vshr, Vmad, Vset,
    Vadd2, Vsub2, Vavrg2, Vabsdiff2, Vmin2, Vmax2, Vset2, Vadd4, Vsub4, Vavrg4, Vabsdiff4, Vmin4, Vmax4, Vset4,
    Vote, WgmmaMmaAsync, WgmmaFence, WgmmaCommitGroup, WgmmaWaitGroup, WmmaLoad, WmmaStore, WmmaMma, Xor,
}
