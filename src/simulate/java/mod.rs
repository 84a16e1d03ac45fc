//! The start of a Java application: the versions of its main class and its JVM, and the JNI libraries in its jars.

mod classes;
mod jni;
mod launch;

pub use classes::{MainClass, main_classes};
pub use jni::{entries, unpack, without_fitting_build};
pub use launch::JavaLaunch;
