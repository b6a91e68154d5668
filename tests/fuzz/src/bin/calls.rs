//! See [`exportgate_fuzz::calls`].

#![cfg_attr(fuzzing, no_main)]

exportgate_fuzz::target!(exportgate_fuzz::calls);
