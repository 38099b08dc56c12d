//! A server that counts visits in a file in its home.

use std::fs::OpenOptions;
use std::io::{BufRead, BufReader, Result, Write};
use std::net::{TcpListener, TcpStream};
use std::{env, path::Path};

fn main() -> Result<()> {
    let port = env::var("PORT").expect("PORT is set");
    for stream in TcpListener::bind(format!("127.0.0.1:{port}"))?.incoming() {
        if let Err(error) = stream.and_then(serve) {
            eprintln!("{error}");
        }
    }
    Ok(())
}

fn serve(mut stream: TcpStream) -> Result<()> {
    let mut visit = false;
    for line in BufReader::new(&stream).lines() {
        match line? {
            line if line.is_empty() => break,
            line => visit |= line.starts_with("GET /visit "),
        }
    }
    let body = if visit { count()?.to_string() } else { "ok".into() };
    write!(stream, "HTTP/1.0 200 OK\r\n\r\n{body}")
}

fn count() -> Result<u64> {
    let path = Path::new(&env::var("HOME").expect("HOME is set")).join(".visits");
    let mut file = OpenOptions::new().create(true).append(true).open(path)?;
    file.write_all(b".")?;
    Ok(file.metadata()?.len())
}
