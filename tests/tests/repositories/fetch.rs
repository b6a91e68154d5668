//! `--fetch`, from a git server and a Helm repository on loopback.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::{fs, thread};

use exportgate_tests::kubernetes::Outcome;

use crate::{BASE, CHART, GUARDRAIL, Repository, application, remote_release, rows, says};

/// Answers each connection until the test ends, and gives its address.
fn serve(answer: impl Fn(TcpStream) + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    thread::spawn(move || listener.incoming().flatten().for_each(answer));
    address
}

#[test]
fn other_repositories_and_charts_are_rendered_and_their_findings_stand_where_they_are_named() {
    let upstream = Repository::with(&[BASE, CHART]);
    upstream.commit();
    let (top, folder) = (upstream.top(), upstream.0.path().to_owned());
    let git = serve(move |stream| {
        let mut daemon = std::process::Command::new("git");
        daemon
            .args(["daemon", "--inetd", "--export-all", "--log-destination=none"])
            .arg(format!("--base-path={}", folder.display()));
        daemon
            .stdin(OwnedFd::from(stream.try_clone().unwrap()))
            .stdout(OwnedFd::from(stream))
            .status()
            .unwrap();
    });
    for arguments in [&["package", "charts/web"][..], &["repo", "index", "."]] {
        Outcome::of(upstream.command("helm").args(arguments), "").unwrap().ok().unwrap();
    }
    let charts = serve(move |mut stream| {
        let head: Vec<_> = BufReader::new(&stream)
            .lines()
            .map_while(Result::ok)
            .take_while(|it| !it.is_empty())
            .collect();
        let body = fs::read(top.join(head[0].split(' ').nth(1).unwrap().trim_start_matches('/')))
            .unwrap_or_default();
        write!(
            stream,
            "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {}\r\n\r\n",
            body.len()
        )
        .unwrap();
        stream.write_all(&body).unwrap();
    });

    let app = application(
        "cart",
        &format!("repoURL: 'git://{git}/fleet', targetRevision: main, path: base"),
        "namespace: shop",
    );
    let release =
        remote_release("web", "web", &format!("http://{charts}"), "{service: {type: NodePort}}");
    let repository = Repository::with(&[&format!(
        "-- app.yaml\n{app}-- web.yaml\n{release}-- rules.yaml{GUARDRAIL}"
    )]);
    assert_eq!(repository.services("."), [""; 0]);
    assert_eq!(repository.services(". --fetch"), ["local/shop/cart", "local/web/web"]);
    assert_eq!(
        rows(
            &repository.json("check -f . --fetch --ignore not-applied")["findings"],
            "{code} {file}:{line}"
        ),
        ["publishing-forbidden web.yaml:12"]
    );

    repository.edit("app.yaml", "main", "gone");
    assert_eq!(repository.gaps(". --fetch"), ["failed Application argocd/cart"]);
    repository.edit(
        "app.yaml",
        &format!("git://{git}/fleet"),
        &upstream.top().display().to_string(),
    );
    says(&repository.run("decide -f . --fetch").stderr, "is not on a server");
}
