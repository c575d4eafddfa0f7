use std::fs;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use crate::{Backend, Server};

const NEW_KEY: &str = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";

/// A private certificate authority, made with `openssl`.
pub struct Authority(TempDir);

/// A certificate and its key, as PEM.
#[allow(missing_docs)]
pub struct Issued {
    pub certificate: String,
    pub key: String,
}

impl Authority {
    /// Makes one with this common name.
    pub fn named(name: &str) -> Self {
        let authority = Self(TempDir::new().expect("create a temporary folder"));
        authority
            .openssl(&format!("req -x509 {NEW_KEY} -subj /CN={name} -keyout ca.key -out ca.crt"));
        authority
    }

    /// The file of its own certificate.
    pub fn file(&self) -> PathBuf {
        self.0.path().join("ca.crt")
    }

    /// Its own certificate and key.
    pub fn own(&self) -> Issued {
        self.read("ca")
    }

    /// Issues a certificate with this common name and `subjectAltName`, such as `IP:127.0.0.1`.
    pub fn issue(&self, name: &str, alt_name: &str) -> Issued {
        self.openssl(&format!(
            "req -x509 {NEW_KEY} -subj /CN={name} -keyout new.key -out new.crt -CA ca.crt \
             -CAkey ca.key -addext subjectAltName={alt_name} -addext basicConstraints=CA:FALSE"
        ));
        self.read("new")
    }

    /// Runs `openssl` in its folder, where it is `ca.crt` and `ca.key`.
    pub fn openssl(&self, arguments: &str) {
        let mut openssl = Command::new("openssl");
        let ran = openssl.args(arguments.split_whitespace()).current_dir(&self.0).output();
        let ran = ran.expect("this test needs openssl");
        assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
    }

    /// A server of the test's own that takes only TLS from the user `app`, and only with a
    /// certificate from this authority if `wants_certificate`. Its files are `server.crt`,
    /// `server.key` and `ca.crt`.
    pub async fn server(&self, backend: Backend, own: &Issued, wants_certificate: bool) -> Server {
        let (ca, is_postgres) = (self.own().certificate, backend == Backend::Postgres);
        let method = if wants_certificate { "cert" } else { "scram-sha-256" };
        let hba = format!("hostssl all app all {method}\nhost all postgres all trust\n");
        let files = [
            ("server.crt", &*own.certificate),
            ("server.key", &*own.key),
            ("ca.crt", &*ca),
            ("hba", &*hba),
        ];
        let options = if is_postgres {
            "--ssl=on --ssl_cert_file={folder}/server.crt --ssl_key_file={folder}/server.key \
             --ssl_ca_file={folder}/ca.crt --hba_file={folder}/hba"
        } else {
            "--ssl-cert={folder}/server.crt --ssl-key={folder}/server.key \
             --ssl-ca={folder}/ca.crt --tls-version=TLSv1.2,TLSv1.3"
        };
        let options = Vec::from_iter(options.split_whitespace());
        let server = Server::private_with_files(backend, &files, &options).await;
        let required = if wants_certificate { "X509" } else { "SSL" };
        let create_user = match is_postgres {
            true => "CREATE USER app SUPERUSER PASSWORD 'sesame'".into(),
            false => format!(
                "CREATE USER app@'127.0.0.1' IDENTIFIED BY 'sesame' REQUIRE {required}; \
                 GRANT ALL ON *.* TO app@'127.0.0.1'"
            ),
        };
        server.database().await.execute(&create_user).await;
        server
    }

    fn read(&self, stem: &str) -> Issued {
        let read = |kind| fs::read_to_string(self.0.path().join(format!("{stem}.{kind}")));
        let [certificate, key] = ["crt", "key"].map(|kind| read(kind).expect("read a PEM file"));
        Issued { certificate, key }
    }
}
