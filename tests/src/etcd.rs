//! A real etcd on loopback, as a service registry, read back with `etcdctl`.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use anyhow::Result;
use tempfile::TempDir;

use crate::daemon::{Daemon, Port};
use crate::kubernetes::{Authority, Outcome, tool};

/// One member, which keeps its data while it is stopped.
#[derive(Debug)]
pub struct Etcd {
    /// Its process, unless it is stopped.
    pub process: Option<Daemon>,
    /// `NAME:PASSWORD` for `etcdctl`, once authentication is on.
    pub user: Option<String>,
    ports: [Port; 2],
    has_tls: bool,
    folder: TempDir,
}

impl Etcd {
    /// With `authority`, it speaks TLS and asks for a certificate from that authority.
    pub fn start(authority: Option<&Authority>) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        if let Some(authority) = authority {
            let file = |name| folder.path().join(name);
            fs::write(file("ca.crt"), authority.pem())?;
            authority.issue_nameless(&["127.0.0.1"])?.write(&file("tls.crt"), &file("tls.key"))?;
        }
        let (ports, has_tls) = ([Port::reserve()?, Port::reserve()?], authority.is_some());
        let mut etcd = Self { process: None, user: None, ports, has_tls, folder };
        etcd.resume()?;
        Ok(etcd)
    }

    /// Where clients reach it.
    pub fn url(&self) -> String {
        format!("http{}://{}", if self.has_tls { "s" } else { "" }, self.ports[0])
    }

    /// Starts it on the same ports as before, and waits until it answers.
    pub fn resume(&mut self) -> Result<()> {
        self.process = None;
        let (clients, peers) = (self.url(), format!("http://{}", self.ports[1]));
        let mut command = self.tool("etcd")?;
        command.args(["--data-dir=data", &format!("--initial-cluster=default={peers}")]);
        command.args(["--listen-client-urls", &clients, "--advertise-client-urls", &clients]);
        command.args(["--listen-peer-urls", &peers, "--initial-advertise-peer-urls", &peers]);
        if self.has_tls {
            command.args(["--cert-file=tls.crt", "--key-file=tls.key"]);
            command.args(["--trusted-ca-file=ca.crt", "--client-cert-auth"]);
        }
        let mut process = Daemon::start(&mut command, &self.folder.path().join("etcd.log"))?;
        process.wait_until("etcd answers", || self.ctl(&["get", "/"]))?;
        self.process = Some(process);
        Ok(())
    }

    fn tool(&self, name: &str) -> Result<Command> {
        let mut command = tool(name)?;
        command.current_dir(self.folder.path());
        Ok(command)
    }

    /// Runs `etcdctl`.
    pub fn ctl(&self, arguments: &[&str]) -> Result<String> {
        self.ctl_with(arguments, "")
    }

    /// Gives each key the value `taken`.
    pub fn fill(&self, keys: impl Iterator<Item = String>) -> Result<()> {
        let puts: Vec<_> = keys.map(|key| format!("put {key} taken\n")).collect();
        let transaction = |puts: &[String]| format!("\n{}\n\n", puts.concat());
        puts.chunks(100).try_for_each(|puts| self.ctl_with(&["txn"], &transaction(puts)).map(drop))
    }

    fn ctl_with(&self, arguments: &[&str], input: &str) -> Result<String> {
        let mut command = self.tool("etcdctl")?;
        command.args(["--endpoints", &self.url(), "--dial-timeout=20s", "--command-timeout=20s"]);
        if self.has_tls {
            command.args(["--cacert=ca.crt", "--cert=tls.crt", "--key=tls.key"]);
        }
        command.args(self.user.iter().map(|user| format!("--user={user}")));
        Outcome::of(command.args(arguments), input)?.ok()
    }

    /// Every key that starts with `prefix`, without that, and its value. No line of a value may
    /// start with the prefix.
    pub fn entries(&self, prefix: &str) -> Result<BTreeMap<String, String>> {
        let printed = format!("\n{}", self.ctl(&["get", "--prefix", prefix])?);
        let separator = format!("\n{prefix}");
        let entries = printed.strip_suffix('\n').unwrap_or_default().split(&separator).skip(1);
        let entries = entries.filter_map(|entry| entry.split_once('\n'));
        Ok(entries.map(|(key, value)| (key.to_owned(), value.to_owned())).collect())
    }
}
