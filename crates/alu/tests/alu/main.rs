//! The card's recorded results, and the properties that hold for every form.

mod forms;
mod properties;
mod recorded;
mod warp;
