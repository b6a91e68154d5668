//! What must hold of any bytes at all. `make fuzz` looks for bytes of which it does not.
//!
//! A target may refuse its input. It fails if it panics, hangs or runs out of memory, or if two
//! answers to one input contradict each other.

mod filter;
mod manifests;
mod reviews;

pub use filter::{calls, configurations};
pub use manifests::manifests;
pub use reviews::reviews;

/// Makes a program of a target: libFuzzer's under `cargo fuzz`, else one that replays the files
/// that it is given.
#[macro_export]
macro_rules! target {
    ($target:path) => {
        #[cfg(fuzzing)]
        libfuzzer_sys::fuzz_target!(|bytes: &[u8]| $target(bytes).unwrap());

        #[cfg(not(fuzzing))]
        fn main() -> anyhow::Result<()> {
            std::env::args_os().skip(1).try_for_each(|file| $target(&std::fs::read(file)?))
        }
    };
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::Path;

    /// The folders are those that `scripts/fuzz` starts from.
    #[test]
    fn every_seed_passes() {
        type Target = fn(&[u8]) -> anyhow::Result<()>;
        let seeds: [(Target, &str); 5] = [
            (super::manifests, "seeds/manifests"),
            (super::manifests, "../cases"),
            (super::reviews, "../releases/0.1.0/reviews"),
            (super::configurations, "../releases/0.1.0/filters"),
            (super::calls, "seeds/calls"),
        ];
        for (target, folder) in seeds {
            let files = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)).unwrap();
            let files: Vec<_> = files.map(|entry| entry.unwrap().path()).collect();
            assert!(!files.is_empty(), "{folder}");
            for file in files {
                let outcome = target(&fs::read(&file).unwrap());
                assert!(outcome.is_ok(), "{}: {outcome:?}", file.display());
            }
        }
    }
}
