//! See [`exportgate_fuzz::configurations`].

#![cfg_attr(fuzzing, no_main)]

exportgate_fuzz::target!(exportgate_fuzz::configurations);
