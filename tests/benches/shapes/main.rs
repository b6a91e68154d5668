//! How CPU time, memory and output grow when an awkward mesh gets four times as large.

mod meshes;

use std::fs::{self, File};
use std::path::Path;
use std::process::{ExitCode, Stdio};

use anyhow::{Result, ensure};
use exportgate_tests::exportgate;
use wait4::Wait4;

const MAX_GROWTH: f64 = 6.0;
const RUNS: usize = 3;
/// The argument with which this program writes a mesh. A child starts with its parent's peak memory
/// on its account, so the one that measures makes none itself.
const WRITE: &str = "--write";

/// A mesh's name, its maker and its smaller size, a command, and that command's exit status.
type Shape = (&'static str, fn(usize) -> String, usize, &'static str, i32);

const SHAPES: &[Shape] = &[
    ("selectors", meshes::selectors, 2000, "diff --old=FILE --new=FILE", 0),
    (
        "selectors",
        meshes::selectors,
        2000,
        "render --target=istio --role=passthrough --cluster=east -f east=FILE",
        0,
    ),
    ("broad", meshes::broad, 2000, "check -f FILE", 0),
    ("broad", meshes::broad, 2000, "diff --old=FILE --new=FILE", 0),
    ("globs", meshes::globs, 2500, "decide -f FILE", 0),
    ("waypoints", meshes::waypoints, 2000, "render --target=istio --cluster=east -f east=FILE", 0),
    (
        "pods",
        meshes::pods,
        2000,
        "reach -o json --from-pod=space-1/pod-0 --to=space-0/api -f FILE",
        1,
    ),
    ("findings", meshes::findings, 10_000, "check -f FILE", 0),
    ("unclosed", meshes::unclosed, 20_000, "check -f FILE", 2),
];

/// The least CPU seconds of some runs, the most MiB, and the KiB of output.
#[expect(clippy::cast_precision_loss, reason = "the sizes are small")]
fn usage(&(name, _, _, arguments, status): &Shape, size: usize, folder: &Path) -> Result<[f64; 3]> {
    let (input, output) = (folder.join("mesh.yaml"), folder.join("output"));
    let mut writer = std::process::Command::new(std::env::current_exe()?);
    ensure!(writer.args([WRITE, name, &size.to_string()]).arg(&input).status()?.success());
    let (mut seconds, mut bytes) = (f64::MAX, 0);
    for _ in 0..RUNS {
        let (mut command, file) = (exportgate(), File::create(&output)?);
        command.current_dir(folder).args(arguments.replace("FILE", "mesh.yaml").split(' '));
        let used =
            command.stdin(Stdio::null()).stderr(file.try_clone()?).stdout(file).spawn()?.wait4()?;
        ensure!(used.status.code() == Some(status), "{arguments}: {}", fs::read_to_string(output)?);
        seconds = seconds.min((used.rusage.utime + used.rusage.stime).as_secs_f64());
        bytes = bytes.max(used.rusage.maxrss);
    }
    Ok([seconds, (bytes >> 20) as f64, output.metadata()?.len() as f64 / 1024.0])
}

fn main() -> Result<ExitCode> {
    if let [_, first, name, size, file] = &*std::env::args().collect::<Vec<_>>()
        && let Some((_, mesh, ..)) = SHAPES.iter().find(|it| first == WRITE && it.0 == name)
    {
        fs::write(file, mesh(size.parse()?))?;
        return Ok(ExitCode::SUCCESS);
    }
    let (folder, mut all_met) = (tempfile::tempdir()?, true);
    for shape @ (name, _, size, arguments, _) in SHAPES {
        let small = usage(shape, *size, folder.path())?;
        let large @ [seconds, mebibytes, kibibytes] = usage(shape, 4 * size, folder.path())?;
        let growth: Vec<_> = large.iter().zip(small).map(|(large, small)| large / small).collect();
        let is_met = growth.iter().all(|it| *it <= MAX_GROWTH);
        println!(
            "{name} at {}, `{arguments}`: {seconds:.2} s, {mebibytes} MiB and {kibibytes:.0} KiB of \
             output, which is {growth:.1?} times that at {size}: {}",
            4 * size,
            if is_met { "met" } else { "MISSED" }
        );
        all_met &= is_met;
    }
    Ok(if all_met { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
