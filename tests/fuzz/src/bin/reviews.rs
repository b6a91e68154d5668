//! See [`exportgate_fuzz::reviews`].

#![cfg_attr(fuzzing, no_main)]

exportgate_fuzz::target!(exportgate_fuzz::reviews);
