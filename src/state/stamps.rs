//! Notices what others do to the database's files. SQLite does not: it goes on writing to a file that is deleted.

use std::fs::{File, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// What SQLite adds to the database's name for its log, and for the index of that log.
pub const LOG: &str = "-wal";
pub const LOG_INDEX: &str = "-shm";

pub fn with_suffix(database: &Path, suffix: &str) -> PathBuf {
    let mut path = database.as_os_str().to_owned();
    path.push(suffix);
    path.into()
}

pub fn is_same_file(one: &Metadata, other: &Metadata) -> bool {
    (one.dev(), one.ino()) == (other.dev(), other.ino())
}

pub enum Change {
    /// With what happened, in words.
    Lost(String),
    /// It may still be whole.
    Written,
}

/// The files as we left them.
pub struct Stamps(Vec<Stamp>);

struct Stamp {
    path: PathBuf,
    known: Metadata,
    /// The log's index is mapped into memory, and readers write to it too.
    is_mapped: bool,
    may_be_emptied: bool,
}

impl Stamps {
    pub fn take(database: &Path) -> Self {
        let stamp = |suffix: &str| {
            let path = with_suffix(database, suffix);
            Some(Stamp {
                known: path.metadata().ok()?,
                path,
                is_mapped: suffix == LOG_INDEX,
                may_be_emptied: suffix == LOG,
            })
        };
        Self(["", LOG, LOG_INDEX].into_iter().filter_map(stamp).collect())
    }

    /// After a write of our own. Others may have been at the files meanwhile, so what SQLite never does is not taken over.
    pub fn renew(&mut self) {
        for stamp in &mut self.0 {
            let is_own = |now: &Metadata| is_same_file(now, &stamp.known) && (now.len() > 0 || stamp.may_be_emptied);
            if let Some(now) = stamp.path.metadata().ok().filter(is_own) {
                stamp.known = now;
            }
        }
    }

    /// The worst that has happened.
    pub fn change(&self) -> Option<Change> {
        let changes: Vec<Change> = self.0.iter().filter_map(Stamp::change).collect();
        changes.into_iter().min_by_key(|change| matches!(change, Change::Written))
    }
}

impl Stamp {
    fn change(&self) -> Option<Change> {
        let what = match self.path.metadata() {
            Err(error) => format!("is gone ({error})"),
            Ok(now) if !is_same_file(&now, &self.known) => "was replaced".into(),
            Ok(now) if now.len() < self.known.len() => {
                if self.is_mapped {
                    // Touching mapped memory past the end of its file would kill the process.
                    drop(File::options().write(true).open(&self.path).and_then(|file| file.set_len(self.known.len())));
                }
                "was cut short".into()
            }
            Ok(now) if !self.is_mapped && now.modified().ok() != self.known.modified().ok() => {
                return Some(Change::Written);
            }
            Ok(_) => return None,
        };
        Some(Change::Lost(format!("{} {what}", self.path.display())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_database_that_is_emptied_during_our_own_write_is_lost() {
        let database = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&database, "pages").unwrap();
        let mut stamps = Stamps::take(database.path());
        std::fs::write(&database, "").unwrap();
        stamps.renew();
        assert!(matches!(stamps.change(), Some(Change::Lost(words)) if words.ends_with(" was cut short")));
    }
}
