//! The instructions of the PTX ISA.

macro_rules! opcodes {
    ($($variant:ident = $name:literal,)*) => {
        /// The words of a mnemonic that select the instruction; the rest are modifiers. For `bar` and `barrier`,
        /// `sync`, `arrive` or `red` is a modifier.
        ///
        /// `Unknown` stands for whatever a module that is newer than the instruction table has and the table lacks.
        /// Its one modifier is the whole mnemonic.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Opcode { $($variant),* }

        impl Opcode {
            pub const ALL: &'static [Opcode] = &[$(Opcode::$variant),*];

            /// Such as `cp.async.bulk`.
            pub fn name(self) -> &'static str {
                match self { $(Opcode::$variant => $name),* }
            }

            pub fn from_name(name: &str) -> Option<Opcode> {
                match name { $($name => Some(Opcode::$variant),)* _ => None }
            }
        }
    };
}

opcodes! {
    Abs = "abs", Activemask = "activemask", Add = "add", Addc = "addc", Alloca = "alloca", And = "and",
    Applypriority = "applypriority", Atom = "atom", Bar = "bar", Barrier = "barrier", BarWarpSync = "bar.warp.sync",
    BarrierCluster = "barrier.cluster", Bfe = "bfe", Bfi = "bfi", Bfind = "bfind", Bmsk = "bmsk", Bra = "bra",
    Brev = "brev", Brkpt = "brkpt", Brx = "brx", Call = "call", Clusterlaunchcontrol = "clusterlaunchcontrol",
    Clz = "clz", Cnot = "cnot", Copysign = "copysign", Cos = "cos", CpAsync = "cp.async",
    CpAsyncCommitGroup = "cp.async.commit_group", CpAsyncWaitGroup = "cp.async.wait_group",
    CpAsyncWaitAll = "cp.async.wait_all", CpAsyncMbarrierArrive = "cp.async.mbarrier.arrive",
    CpAsyncBulk = "cp.async.bulk", CpAsyncBulkPrefetch = "cp.async.bulk.prefetch",
    CpAsyncBulkTensor = "cp.async.bulk.tensor", CpAsyncBulkPrefetchTensor = "cp.async.bulk.prefetch.tensor",
    CpAsyncBulkCommitGroup = "cp.async.bulk.commit_group", CpAsyncBulkWaitGroup = "cp.async.bulk.wait_group",
    CpReduceAsyncBulk = "cp.reduce.async.bulk", CpReduceAsyncBulkTensor = "cp.reduce.async.bulk.tensor",
    Createpolicy = "createpolicy", Cvt = "cvt", CvtPack = "cvt.pack", Cvta = "cvta", Discard = "discard", Div = "div",
    Dp2a = "dp2a", Dp4a = "dp4a", Elect = "elect", Ex2 = "ex2", Exit = "exit", Fence = "fence", Fma = "fma",
    Fns = "fns", Getctarank = "getctarank", Griddepcontrol = "griddepcontrol", Isspacep = "isspacep",
    Istypep = "istypep", Ld = "ld", Ldmatrix = "ldmatrix", Ldu = "ldu", Lg2 = "lg2", Lop3 = "lop3", Mad = "mad",
    Mad24 = "mad24", Madc = "madc", Mapa = "mapa", Match = "match", Max = "max", MbarrierInit = "mbarrier.init",
    MbarrierInval = "mbarrier.inval", MbarrierExpectTx = "mbarrier.expect_tx",
    MbarrierCompleteTx = "mbarrier.complete_tx", MbarrierArrive = "mbarrier.arrive",
    MbarrierArriveDrop = "mbarrier.arrive_drop", MbarrierTestWait = "mbarrier.test_wait",
    MbarrierTryWait = "mbarrier.try_wait", MbarrierPendingCount = "mbarrier.pending_count", Membar = "membar",
    Min = "min", Mma = "mma", Mov = "mov", Movmatrix = "movmatrix", Mul = "mul", Mul24 = "mul24",
    MultimemLdReduce = "multimem.ld_reduce", MultimemSt = "multimem.st", MultimemRed = "multimem.red",
    Nanosleep = "nanosleep", Neg = "neg", Not = "not", Or = "or", Pmevent = "pmevent", Popc = "popc",
    Prefetch = "prefetch", Prefetchu = "prefetchu", Prmt = "prmt", Rcp = "rcp", Red = "red", RedAsync = "red.async",
    Redux = "redux", Rem = "rem", Ret = "ret", Rsqrt = "rsqrt", Sad = "sad", Selp = "selp", Set = "set",
    Setmaxnreg = "setmaxnreg", Setp = "setp", Shf = "shf", Shfl = "shfl", Shl = "shl", Shr = "shr", Sin = "sin",
    Slct = "slct", Sqrt = "sqrt", St = "st", StAsync = "st.async", StBulk = "st.bulk", Stackrestore = "stackrestore",
    Stacksave = "stacksave", Stmatrix = "stmatrix", Sub = "sub", Subc = "subc", Suld = "suld", Suq = "suq",
    Sured = "sured", Sust = "sust", Szext = "szext", Tanh = "tanh", Tcgen05 = "tcgen05",
    TensormapReplace = "tensormap.replace", TensormapCpFenceproxy = "tensormap.cp_fenceproxy", Testp = "testp",
    Tex = "tex", Tld4 = "tld4", Trap = "trap", Txq = "txq", Vadd = "vadd", Vsub = "vsub", Vabsdiff = "vabsdiff",
    Vmin = "vmin", Vmax = "vmax", Vshl = "vshl", Vshr = "vshr", Vmad = "vmad", Vset = "vset", Vadd2 = "vadd2",
    Vsub2 = "vsub2", Vavrg2 = "vavrg2", Vabsdiff2 = "vabsdiff2", Vmin2 = "vmin2", Vmax2 = "vmax2", Vset2 = "vset2",
    Vadd4 = "vadd4", Vsub4 = "vsub4", Vavrg4 = "vavrg4", Vabsdiff4 = "vabsdiff4", Vmin4 = "vmin4", Vmax4 = "vmax4",
    Vset4 = "vset4", Vote = "vote", WgmmaMmaAsync = "wgmma.mma_async", WgmmaFence = "wgmma.fence",
    WgmmaCommitGroup = "wgmma.commit_group", WgmmaWaitGroup = "wgmma.wait_group", WmmaLoad = "wmma.load",
    WmmaStore = "wmma.store", WmmaMma = "wmma.mma", Xor = "xor",
    MultimemCp = "multimem.cp", Unknown = "(unknown)",
}

impl Opcode {
    pub(crate) const MOST_WORDS: usize = 5;

    /// The instruction that a mnemonic such as `cp.async.ca.shared.global` names.
    pub fn of_mnemonic(mnemonic: &str) -> Option<Opcode> {
        let ends = mnemonic.match_indices('.').map(|(dot, _)| dot).chain([mnemonic.len()]);
        ends.take(Self::MOST_WORDS).filter_map(|end| Opcode::from_name(&mnemonic[..end])).last()
    }
}
