//! Reports as bytes.

pub mod landing;
pub mod metrics;
