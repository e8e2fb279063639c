//! Reports as bytes.

pub mod burrow;
pub mod landing;
pub mod metrics;
