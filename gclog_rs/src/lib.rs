//! A streaming parser of HotSpot GC logs.

#[cfg(feature = "python")]
#[pyo3::pymodule]
mod _gclog {}
