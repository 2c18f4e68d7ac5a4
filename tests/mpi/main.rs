//! Tests that run real programs on an installation, a module for each area.

mod wrappers;
