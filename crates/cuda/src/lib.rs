//! The C ABI of the CUDA runtime and driver.
