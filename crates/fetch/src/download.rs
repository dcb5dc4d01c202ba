//! Downloads with the system's certificates and proxy settings, checked against their pins.

use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use indicatif::ProgressBar;
use ring::digest;
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Proxy};

use crate::package::Package;

const ATTEMPTS: u32 = 3;

pub struct Channel {
    url: String,
    agent: Agent,
}

impl Channel {
    pub fn new(url: &str) -> Self {
        Self::through(url, Proxy::try_from_env())
    }

    #[cfg(test)]
    pub fn direct(url: &str) -> Self {
        Self::through(url, None)
    }

    #[expect(deprecated, reason = "the other provider is a large C build, and the pins do not rely on TLS")]
    fn through(url: &str, proxy: Option<Proxy>) -> Self {
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::PlatformVerifier)
            .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
        let config = Agent::config_builder()
            .proxy(proxy)
            .tls_config(tls.build())
            .timeout_connect(Some(Duration::from_secs(30)))
            .timeout_recv_response(Some(Duration::from_secs(120)))
            .timeout_recv_body(Some(Duration::from_secs(1800)));
        Self { url: url.trim_end_matches('/').into(), agent: config.build().into() }
    }

    /// Returns a nameless file in `folder` that holds exactly the pinned bytes.
    pub fn download(&self, package: &Package, folder: &Path, progress: &ProgressBar) -> Result<File> {
        let (url, position) = (format!("{}/{}", self.url, package.file), progress.position());
        let attempt = || {
            progress.set_position(position);
            self.try_download(&url, package, tempfile::tempfile_in(folder)?, progress)
        };
        let result = (1..ATTEMPTS).find_map(|_| attempt().ok()).map_or_else(attempt, Ok);
        result.with_context(|| format!("cannot download {url}"))
    }

    fn try_download(&self, url: &str, package: &Package, mut file: File, progress: &ProgressBar) -> Result<File> {
        let mut body = self.agent.get(url).call()?.into_body().into_reader().take(package.size);
        let (mut hash, mut buffer) = (digest::Context::new(&digest::SHA256), vec![0; 1 << 16]);
        while let len @ 1.. = body.read(&mut buffer)? {
            hash.update(&buffer[..len]);
            file.write_all(&buffer[..len])?;
            progress.inc(len as u64);
        }
        let sha256 = hex(hash.finish());
        ensure!(sha256 == package.sha256, "its SHA-256 is {sha256}, not the pinned {}", package.sha256);
        Ok(file)
    }
}

pub fn hex(digest: digest::Digest) -> String {
    digest.as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}
