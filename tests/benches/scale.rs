//! How `decide` and `check` grow from 10,000 Services to 100,000, in CPU time and in memory; `decide`
//! beside `jq`; and the memory of `render`.

#[path = "../../core/benches/fleet/mod.rs"]
mod fleet;

use std::fs::File;
use std::io::BufWriter;
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};

use anyhow::{Result, ensure};
use exportgate_tests::exportgate;
use fleet::{SERVICES_PER_NAMESPACE, write_fleet};
use wait4::Wait4;

const MAX_GROWTH: f64 = 12.0;
const MAX_MEBIBYTES: u64 = 1024;
const MAX_RENDER_MEBIBYTES: u64 = 400;
const ROUNDS: usize = 5;

/// The CPU seconds of one run, and its MiB.
type Usage = (f64, u64);

fn usage(command: &mut Command, output: &Path) -> Result<Usage> {
    let used = command.stdin(Stdio::null()).stdout(File::create(output)?).spawn()?.wait4()?;
    ensure!(used.status.success(), "{command:?} ended with {}", used.status);
    Ok(((used.rusage.utime + used.rusage.stime).as_secs_f64(), used.rusage.maxrss >> 20))
}

/// Runs two commands by turns, so that a slow minute of the machine falls on both. Returns the times of
/// the round that has their median ratio, and the most memory that each took in any round.
fn by_turns(
    first: impl Fn() -> Result<Usage>,
    second: impl Fn() -> Result<Usage>,
) -> Result<[Usage; 2]> {
    let mut rounds = [[Usage::default(); 2]; ROUNDS];
    for round in &mut rounds {
        *round = [first()?, second()?];
    }
    rounds.sort_by(|[a, b], [c, d]| (a.0 / b.0).total_cmp(&(c.0 / d.0)));
    let [first, second] = rounds[ROUNDS / 2];
    let (firsts, seconds) = (rounds.map(|[first, _]| first), rounds.map(|[_, second]| second));
    Ok([with_most_memory(first, firsts), with_most_memory(second, seconds)])
}

fn with_most_memory(usage: Usage, others: impl IntoIterator<Item = Usage>) -> Usage {
    (usage.0, others.into_iter().map(|other| other.1).fold(usage.1, u64::max))
}

fn verdict(is_met: bool) -> &'static str {
    if is_met { "met" } else { "MISSED" }
}

fn measure(verb: &str, input: &Path, services: usize) -> Result<Usage> {
    let output = input.with_extension("out");
    let used = usage(exportgate().args([verb, "-o", "json", "-f"]).arg(input), &output)?;
    if verb == "decide" {
        // Counted, not parsed: a child starts with its parent's peak memory on its account.
        let decided =
            serde_json::from_reader::<_, Counted>(std::io::BufReader::new(File::open(output)?))?;
        ensure!(decided.services.len() == services, "not every Service was decided");
    }
    Ok(used)
}

#[derive(serde::Deserialize)]
struct Counted {
    services: Vec<serde::de::IgnoredAny>,
}

fn main() -> Result<ExitCode> {
    let folder = tempfile::tempdir()?;
    let [small, large] =
        [1_000, 10_000].map(|count| (folder.path().join(format!("{count}.yaml")), count));
    for (path, namespaces) in [&small, &large] {
        write_fleet(BufWriter::new(File::create(path)?), *namespaces)?;
    }
    println!("input of 100,000 Services: {} MiB", large.0.metadata()?.len() >> 20);
    let mut all_met = true;
    for verb in ["decide", "check"] {
        let [(base, base_memory), (seconds, memory)] = by_turns(
            || measure(verb, &small.0, small.1 * SERVICES_PER_NAMESPACE),
            || measure(verb, &large.0, large.1 * SERVICES_PER_NAMESPACE),
        )?;
        let met = seconds / base <= MAX_GROWTH && memory <= MAX_MEBIBYTES;
        println!(
            "{verb}: 10,000 in {base:.2} s and {base_memory} MiB; 100,000 in {seconds:.2} s and \
             {memory} MiB; {:.1} times the CPU: {}",
            seconds / base,
            verdict(met),
        );
        all_met &= met;
    }

    // What it renders is the same cluster as indented JSON, with its annotations and exports.
    let dump = folder.path().join("dump.json");
    let render = ["render", "--target=kubernetes", "-o", "json", "-f"];
    let render = || usage(exportgate().args(render).arg(&large.0), &dump);
    let (seconds, memory) = with_most_memory(render()?, [render()?, render()?]);
    let met = memory <= MAX_RENDER_MEBIBYTES;
    println!(
        "render: {seconds:.2} s and {memory} MiB, of at most {MAX_RENDER_MEBIBYTES}: {}",
        verdict(met)
    );
    let [(ours, _), (of_jq, _)] = by_turns(
        || measure("decide", &dump, large.1 * SERVICES_PER_NAMESPACE),
        || usage(Command::new("jq").arg("empty").arg(&dump), &folder.path().join("nothing")),
    )?;
    println!(
        "on {} MiB of JSON: decide {ours:.2} s, `jq empty` {of_jq:.2} s: {}",
        dump.metadata()?.len() >> 20,
        verdict(ours <= of_jq)
    );
    all_met &= met && ours <= of_jq;
    Ok(if all_met { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
