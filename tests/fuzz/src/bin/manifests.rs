//! See [`exportgate_fuzz::manifests`].

#![cfg_attr(fuzzing, no_main)]

exportgate_fuzz::target!(exportgate_fuzz::manifests);
